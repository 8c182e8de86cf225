#include "features/memory/findings/wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "import/names/allocators.h"

namespace opscope {
namespace {

constexpr size_t kHoldingsNamed = 3;

std::string describe(const Holding& holding) {
  const std::int64_t count = holding.count.value_or(1);
  const std::string total = format_bytes(holding.allocated_bytes);
  if (holding.op == kBeforeCapture) return total + " from before the capture";
  if (holding.op.empty() && count == 1) return "a block of " + total;
  if (holding.op.empty()) {
    return fmt::format("{} of {} ({})", count_of(count, "block"),
                       format_bytes(holding.allocated_bytes / std::max<std::int64_t>(count, 1)),
                       total);
  }
  return fmt::format("{}{}{}{} ({})", count > 1 ? fmt::format("{} × ", format_count(count)) : "",
                     holding.op, holding.shape.empty() ? "" : " ", holding.shape, total);
}

}  // namespace

std::string list_largest(const std::vector<Holding>& holdings) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(holdings.size(), kHoldingsNamed); ++i) {
    parts.push_back(describe(holdings[i]));
  }
  return join(parts, "; ");
}

std::string how_to_use_less(Framework framework, const AllocatorKey& allocator) {
  const bool on_host = !allocator.device.empty() && !is_device_allocator(allocator.name);
  if (on_host) return "Use a smaller batch, or keep fewer tensors alive at once.";
  const std::string start =
      "Use a smaller batch, keep activations in 16 bits, or recompute them:\n";
  if (framework == Framework::kPyTorch) {
    return start +
           "  with torch.autocast(\"cuda\", dtype=torch.bfloat16): loss = model(batch)\n"
           "  x = torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False)";
  }
  if (framework == Framework::kJax) {
    return start + "  x = x.astype(jnp.bfloat16)\n  block = jax.checkpoint(block)";
  }
  if (framework == Framework::kTensorFlow1) {
    return start +
           "  optimizer = tf.train.experimental.enable_mixed_precision_graph_rewrite(optimizer)\n"
           "  block = tf.recompute_grad(block)";
  }
  if (framework == Framework::kUnknown) return start.substr(0, start.rfind(':')) + ".";
  return start +
         "  tf.keras.mixed_precision.set_global_policy(\"mixed_float16\")\n"
         "  block = tf.recompute_grad(block)";
}

std::string how_to_defragment(Framework framework, const AllocatorKey& allocator) {
  std::string shapes = "Pad batches to a few fixed shapes, so that freed blocks fit again.";
  if (!is_device_allocator(allocator.name) || allocator.name.starts_with("TPU")) return shapes;
  std::string_view setting = "TF_GPU_ALLOCATOR=cuda_malloc_async";
  if (framework == Framework::kPyTorch)
    setting = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";
  if (framework == Framework::kJax) setting = "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async";
  return fmt::format("{} Or let the allocator join its pieces:\n  export {}", shapes, setting);
}

const Failure* first_fatal(const MemoryFacts& facts) {
  const auto found = std::ranges::find_if(
      facts.failures, [](const Failure& failure) { return !failure.record.is_harmless; });
  return found == facts.failures.end() ? nullptr : &*found;
}

}  // namespace opscope
