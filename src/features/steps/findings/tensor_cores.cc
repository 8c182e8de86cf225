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

std::string_view fix_for_tensor_cores(Framework framework) {
  switch (framework) {
    case Framework::kPyTorch:
      return "Use mixed precision, with a GradScaler for float16.\n"
             "  with torch.autocast(\"cuda\", dtype=torch.float16): loss = model(batch)";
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
  const StepSummary summary = context.facts.get<StepFacts>().summary();
  WideDuration saving{};
  for (const LossFacts::StepLoss& step : losses.steps) saving += step.saved_by_tensor_cores;
  saving /= std::max<std::int64_t>(std::ssize(losses.steps), 1);
  if (summary.share_of(Part::kDeviceCompute) < kBusyShare ||
      share(counts.on_tensor_cores, counts.on_tensor_cores + counts.off_tensor_cores) >
          kInUseShare ||
      share(saving, summary.duration()) < kWorthwhileShare) {
    return {};
  }
  const Contributors::Entry worst = losses.off_tensor_cores.worst();
  const std::string evidence = fmt::format(
      "Matmuls and convolutions take {} of the kernels' time without them, most in {}. The saving "
      "assumes that they would run at {:g}× the speed.",
      format_share(share(counts.off_tensor_cores, counts.kernel_time)), worst.describe(),
      kTensorCoreSpeedUp);
  Finding finding{
      .id = "tensor-cores-unused",
      .subject = worst.name,
      .title = fmt::format("The GPU's tensor cores could save about {}", per_step(saving, summary)),
      .fix = std::string(fix_for_tensor_cores(context.facts.get<Inventory>().framework())),
      .estimated = true,
      .evidence = {{evidence, "kernels", worst.longest}},
      .command = "kernels"};
  set_cost(finding, saving, summary);
  return {finding};
}

}  // namespace

Advisor tensor_cores_advisor() {
  return {.needs = needs<StepFacts, LossFacts>(), .advise = find_unused_tensor_cores};
}

}  // namespace opscope
