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
  if (holding.op == kBeforeCapture && holding.shape.empty())
    return total + " from before the capture";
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

std::string list_largest(const std::vector<Holding>& all) {
  const std::vector<Holding> holdings = summed_by(all, {&Holding::op, &Holding::shape}, true);
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(holdings.size(), kHoldingsNamed); ++i) {
    parts.push_back(describe(holdings[i]));
  }
  return join(parts, "; ");
}

std::string list_contents(const std::vector<Holding>& holdings) {
  constexpr std::int64_t kOneIn = 50;
  const std::vector<Holding> roles = summed_by(holdings, {});
  if (roles.empty() || (roles.size() == 1 && roles.front().role == MemoryRole::kUnknown))
    return list_largest(holdings);
  const auto is_notable = [&](const Holding& each) {
    return each.allocated_bytes * kOneIn >= roles.front().allocated_bytes;
  };
  std::vector<std::string> parts;
  for (const Holding& each : roles) {
    if (is_notable(each))
      parts.push_back(fmt::format("{} {}", name_of(each.role), format_bytes(each.allocated_bytes)));
  }
  std::vector<std::string> lines;
  for (const Holding& each : summed_by(holdings, {&Holding::source})) {
    if (!each.source.empty() && is_notable(each) && lines.size() < kHoldingsNamed)
      lines.push_back(fmt::format("{} ({})", each.source, format_bytes(each.allocated_bytes)));
  }
  return join(parts, ", ") +
         (lines.empty() ? "" : ". The lines that hold the most are " + join(lines, ", "));
}

std::string describe_peak_size(const AllocatorFacts& facts) {
  return format_bytes(facts.peak.bytes) + (facts.is_lower_bound ? " or more" : "");
}

SavingText describe(const Saving& saving, const Inventory& inventory) {
  const Framework framework = inventory.framework();
  const auto in_terms = [&](const std::string& pytorch, const std::string& jax,
                            const std::string& tensorflow, const std::string& trainer = "") {
    if (inventory.loop() == TrainingLoop::kTrainer && !trainer.empty())
      return "TrainingArguments(..., " + trainer + ")";
    return framework == Framework::kPyTorch ? pytorch
           : framework == Framework::kJax   ? jax
                                            : tensorflow;
  };
  switch (saving.change) {
    case Saving::Change::kHalfBatch:
      return {
          "batch", "Halve the batch, or the sequence if the batch is 1",
          in_terms("", "", "",
                   "per_device_train_batch_size=batch_size // 2, gradient_accumulation_steps=2")};
    case Saving::Change::kCheckpointing:
      return {"checkpointing",
              "Checkpoint " + (saving.subject.empty() ? "the repeated layers" : saving.subject),
              in_terms("x = torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False)",
                       "block = jax.checkpoint(block)", "block = tf.recompute_grad(block)",
                       "gradient_checkpointing=True")};
    case Saving::Change::kFusedLoss:
      return {"loss",
              "Fuse the loss" + (saving.subject.empty() ? "" : " at " + saving.subject) +
                  ", which copies the logits",
              in_terms("loss = liger_kernel.transformers.LigerCrossEntropyLoss()(logits, labels)",
                       "", "", "use_liger_kernel=True")};
    case Saving::Change::kLighterOptimizer:
      return {"optimizer", "Use Adafactor, which keeps almost no state but trains differently",
              in_terms("optimizer = torch.optim.Adafactor(model.parameters())",
                       "optimizer = optax.adafactor(learning_rate)",
                       "optimizer = keras.optimizers.Adafactor()", "optim=\"adafactor\"")};
    case Saving::Change::kFusedOptimizer:
      return {"fused_optimizer", "Fuse the optimizer, which then needs no temporaries",
              in_terms("optimizer = torch.optim.AdamW(..., fused=True)  # likewise Adam and SGD",
                       "", "", "optim=\"adamw_torch_fused\"")};
    case Saving::Change::kSharding:
      return {
          "sharding", "Shard weights, gradients and optimizer state over twice as many devices",
          in_terms("torch.distributed.fsdp.fully_shard(block)  # each block, and then the model",
                   "state = jax.device_put(state, NamedSharding(mesh, P(\"data\")))", "",
                   "fsdp=\"full_shard auto_wrap\"")};
    case Saving::Change::kExpandableSegments:
      break;
  }
  return {"segments", "Let the allocator join the spare pieces that it reserves",
          "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"};
}

std::string how_to_use_less(const MemoryFacts& facts, const AllocatorKey& allocator,
                            const Inventory& inventory) {
  if (const auto own = facts.allocators.find(allocator);
      own != facts.allocators.end() && !own->second.peak.savings.empty()) {
    std::string text = "Each of these alone would lower the peak by that much.";
    for (const Saving& saving : own->second.peak.savings) {
      const auto [id, advice, code] = describe(saving, inventory);
      text += fmt::format("\n{}: {}.{}{}", format_bytes(saving.bytes), advice,
                          code.empty() ? "" : "\n  ", code);
    }
    return text;
  }
  const Framework framework = inventory.framework();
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

std::string how_to_defragment(Framework framework, const AllocatorKey& allocator,
                              bool is_expandable) {
  std::string shapes = "Pad batches to a few fixed shapes, so that freed blocks fit again.";
  if (is_expandable || !is_device_allocator(allocator.name) || allocator.name.starts_with("TPU"))
    return shapes;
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
