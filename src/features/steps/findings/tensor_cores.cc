#include <fmt/format.h>

#include "base/text/units.h"
#include "features/steps/pricing.h"
#include "features/steps/steps.h"

namespace opscope {
namespace {

// Mixed precision adds casts, and so slows a step that is limited by its launches.
constexpr double kBusyShare = 0.6;
// Above this share of its matrix math, the program uses them already.
constexpr double kInUseShare = 0.5;
// Less is not worth a change of numerics.
constexpr double kWorthwhileShare = 0.1;

bool has_bfloat16(const Inventory& inventory) {
  static constexpr int kAmpere = 8;
  return std::ranges::all_of(inventory.files, [](const Inventory::File& file) {
    return std::ranges::all_of(file.working,
                               [](const Device& gpu) { return gpu.compute_major >= kAmpere; });
  });
}

std::string_view fix_for_tensor_cores(const Inventory& inventory, bool trains) {
  switch (inventory.framework()) {
    case Framework::kPyTorch:
      if (has_bfloat16(inventory)) {
        return "Allow TF32, which needs no other change, or use mixed precision, which gains "
               "more.\n"
               "  torch.set_float32_matmul_precision(\"high\")\n"
               "  with torch.autocast(\"cuda\", dtype=torch.bfloat16): out = model(batch)";
      }
      return trains ? "Use mixed precision, with a GradScaler for float16.\n"
                      "  with torch.autocast(\"cuda\", dtype=torch.float16): loss = model(batch)"
                    : "Use mixed precision.\n"
                      "  with torch.autocast(\"cuda\", dtype=torch.float16): out = model(batch)";
    case Framework::kTensorFlow:
      return "Use mixed precision: set this before the model is built.\n"
             "  tf.keras.mixed_precision.set_global_policy(\"mixed_float16\")";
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

std::vector<Finding> find_unused_tensor_cores(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const LossFacts::Counts& counts = losses.counts;
  const Parts usual = context.facts.get<StepFacts>().usual();
  const std::vector<size_t> steps = losses.usual_steps(std::nullopt);
  if (steps.empty()) return {};
  Price price{.is_per_step = losses.steps[steps.front()].is_step};
  for (const size_t step : steps) {
    price.saving += losses.steps[step].saved_by_tensor_cores / std::ssize(steps);
    price.step += losses.steps[step].size().length / std::ssize(steps);
  }
  price.lost = std::max(price.saving, counts.off_tensor_cores /
                                          std::max<std::int64_t>(counts.device_steps, 1) /
                                          kTensorCoreSpeedUp);
  // A wait for input has a fix of its own, after which the device is the limit.
  if (share(usual[Part::kDeviceCompute], price.step - usual[Part::kInput]) < kBusyShare ||
      share(counts.on_tensor_cores, counts.on_tensor_cores + counts.off_tensor_cores) >
          kInUseShare ||
      !price.matters(kWorthwhileShare)) {
    return {};
  }
  const Contributors::Entry worst = losses.off_tensor_cores.worst();
  const std::string evidence = fmt::format(
      "Matmuls and convolutions take {} of the kernels' time without them, most in {}. The saving "
      "assumes that they would run at {}× the speed.",
      format_share(share(counts.off_tensor_cores, counts.kernel_time)), worst.describe(),
      kTensorCoreSpeedUp);
  Finding finding{
      .id = "tensor-cores-unused",
      .subject = worst.name,
      .title =
          fmt::format("The GPU's tensor cores could save about {}", price.describe(price.lost)),
      .fix =
          std::string(fix_for_tensor_cores(context.facts.get<Inventory>(), losses.traits.trains)),
      .estimated = true,
      .evidence =
          {{evidence +
                (price.saving * 10 < price.lost * 9
                     ? fmt::format(
                           " For now the step would gain {}, as the host then becomes the limit.",
                           format_duration(price.saving))
                     : ""),
            "kernels", worst.longest}},
      .command = "kernels"};
  set_cost(finding, price);
  return {finding};
}

}  // namespace

Advisor tensor_cores_advisor() {
  return {.needs = needs<StepFacts, LossFacts>(), .advise = find_unused_tensor_cores};
}

}  // namespace opscope
