#include <fmt/format.h>

#include "base/text/units.h"
#include "features/fixes/fixes.h"
#include "features/inventory.h"
#include "features/steps/pricing.h"
#include "features/steps/steps.h"

namespace opscope {
namespace {

// Mixed precision adds casts, and so slows a step that is limited by its launches.
constexpr double kBusyShare = 0.6;
// Above this share of its matrix math, the program uses tensor cores already.
constexpr double kInUseShare = 0.5;

struct FaultText {
  std::string_view id;
  double least_kernel_share;
  double least_step_share;  // For the saving: more where the fix is more work, or changes numerics.
  std::string_view title;
  std::string_view what;
};

constexpr LossFacts::ByFault<FaultText> kFaultTexts{{{
    {"unfused-attention", 0.15, 0.05, "Fused attention could save about {}",
     "Matmuls with a softmax between them"},
    {"unaligned-matmul", 0.15, 0.03, "Rounder sizes for some matmuls could save about {}",
     "The slow matmuls for sizes that are no multiple of 8"},
    {"tensor-cores-unused", 0.1, 0.1, "The GPU's tensor cores could save about {}",
     "Matmuls and convolutions in float32"},
    {"unfused-elementwise", 0.35, 0.1, "Fusing elementwise ops could save about {}",
     "Elementwise and normalization kernels, one for each op,"},
}}};

bool has_bfloat16(const Inventory& inventory) {
  static constexpr int kAmpere = 8;
  return std::ranges::all_of(inventory.files, [](const Inventory::File& file) {
    return std::ranges::all_of(file.working,
                               [](const Device& gpu) { return gpu.compute_major >= kAmpere; });
  });
}

Advice fix_for_float32_in_pytorch(const Inventory& inventory, bool trains) {
  if (has_bfloat16(inventory)) {
    return Advice(
               "Allow TF32, which needs no other change, or use mixed precision, which gains more.")
        .with("tf32", inventory)
        .with("autocast", inventory, "cuda");
  }
  if (inventory.loop() == TrainingLoop::kTrainer)
    return "Use mixed precision.\n  TrainingArguments(..., fp16=True)";
  if (inventory.loop() == TrainingLoop::kLightning)
    return "Use mixed precision.\n  Trainer(..., precision=\"16-mixed\")";
  return fmt::format(
      "Use mixed precision{}.\n  with torch.autocast(\"cuda\", dtype=torch.float16): out = "
      "model(batch)",
      trains ? ", with a GradScaler for float16" : "");
}

Advice fix_for_float32(const Inventory& inventory, bool trains) {
  switch (inventory.framework()) {
    case Framework::kPyTorch:
      return fix_for_float32_in_pytorch(inventory, trains);
    case Framework::kTensorFlow:
      return Advice("Use mixed precision: set this before the model is built.")
          .with("mixed-precision", inventory, "mixed_float16");
    case Framework::kTensorFlow1:
      return "Use mixed precision.\n"
             "  optimizer = tf.train.experimental.enable_mixed_precision_graph_rewrite(optimizer)";
    case Framework::kJax:
      return "Compute in half precision.\n"
             "  params = jax.tree.map(lambda p: p.astype(jnp.bfloat16), params)";
    default:
      return "Convert the model to float16.";
  }
}

Advice fix_for_fault(KernelFault fault, const Inventory& inventory,
                     const LossFacts::Traits& traits) {
  const bool is_pytorch = inventory.framework() == Framework::kPyTorch;
  if (fault == KernelFault::kFloat32) return fix_for_float32(inventory, traits.trains);
  if (fault == KernelFault::kUnaligned) {
    return "Pad the odd dimension to a multiple of 8, or better of 64. It is often a vocabulary, "
           "or "
           "features that were concatenated.\n  size = (size + 63) // 64 * 64";
  }
  if (fault == KernelFault::kUnfusedAttention && is_pytorch) {
    return "Use PyTorch's fused attention, which never stores the scores. Many Hugging Face models "
           "take "
           "attn_implementation=\"sdpa\".\n  out = F.scaled_dot_product_attention(q, k, v, "
           "attn_mask)";
  }
  if (is_pytorch && traits.is_compiled)
    return "These run outside the compiled parts of the model. Compile the code around them too.";
  if (is_pytorch) return Advice("Let torch.compile fuse them.").with("compile", inventory);
  if (inventory.framework() == Framework::kTensorFlow)
    return Advice("Let XLA fuse them.").with("jit-compile", inventory);
  return "Let a compiler, such as XLA, fuse them.";
}

Price price_of_fix(const LossFacts& losses, KernelFault fault) {
  const std::vector<size_t> steps = losses.usual_steps([](size_t) { return WideDuration(); });
  if (steps.empty()) return {};
  Price price{.is_per_step = losses.steps[steps.front()].is_step};
  for (const size_t step : steps) {
    price.saving += losses.steps[step].saved_by_fix[fault];
    price.step += losses.steps[step].size().length;
  }
  price.saving /= std::ssize(steps);
  price.step /= std::ssize(steps);
  price.lost = std::max(price.saving, losses.faulty_kernels[fault].total() /
                                          std::max<std::int64_t>(losses.counts.device_steps, 1) /
                                          kFixedSpeedUp);
  return price;
}

bool float32_is_the_limit(const Context& context, const Price& price) {
  const auto& losses = context.facts.get<LossFacts>();
  const Parts usual = context.facts.get<StepFacts>().usual();
  const WideDuration fast = losses.counts.on_tensor_cores;
  // A wait for input has a fix of its own, after which the device is the limit.
  return share(usual[Part::kDeviceCompute], price.step - usual[Part::kInput]) >= kBusyShare &&
         share(fast, fast + losses.faulty_kernels[KernelFault::kFloat32].total()) <= kInUseShare;
}

std::vector<Finding> find_slow_kernels(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  std::vector<Finding> findings;
  for (const KernelFault fault : kKernelFaults) {
    const FaultText& text = kFaultTexts[fault];
    const double kernel_share =
        share(losses.faulty_kernels[fault].total(), losses.counts.kernel_time);
    const Price price = price_of_fix(losses, fault);
    if (kernel_share < text.least_kernel_share || !price.matters(text.least_step_share) ||
        (fault == KernelFault::kFloat32 && !float32_is_the_limit(context, price))) {
      continue;
    }
    const Contributors::Entry worst = losses.faulty_kernels[fault].worst();
    const bool shows_shapes = fault == KernelFault::kUnaligned && !worst.shapes.empty();
    std::string evidence = fmt::format(
        "{} take {} of the kernels' time, most in {}{}. The saving assumes that they would run at "
        "{}× the speed.",
        text.what, format_share(kernel_share), worst.describe(),
        shows_shapes ? " on " + worst.shapes : "", kFixedSpeedUp);
    if (price.saving * 10 < price.lost * 9) {
      evidence +=
          fmt::format(" For now the step would gain {}, as other work then becomes the limit.",
                      format_duration(price.saving));
    }
    set_cost(findings.emplace_back(
                 Finding{.id = std::string(text.id),
                         .subject = worst.name,
                         .title = fmt::format(fmt::runtime(text.title), price.describe(price.lost)),
                         .estimated = true,
                         .evidence = {{evidence, "kernels", worst.longest}},
                         .command = "kernels"}),
             price);
    fix_for_fault(fault, context.facts.get<Inventory>(), losses.traits).give_to(findings.back());
  }
  return findings;
}

}  // namespace

Advisor slow_kernels_advisor() {
  return {.needs = needs<StepFacts, LossFacts>(), .advise = find_slow_kernels};
}

}  // namespace opscope
