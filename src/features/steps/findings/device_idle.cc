#include <fmt/format.h>

#include "base/text/units.h"
#include "features/steps/pricing.h"
#include "features/steps/steps.h"

namespace opscope {
namespace {

// No host keeps a device perfectly busy, and the profiler itself slows every launch.
constexpr double kIdleShare = 0.1;

std::string_view fix_for_launches(Framework framework) {
  switch (framework) {
    case Framework::kPyTorch:
      return "Raise the batch size, or launch less: fuse kernels and replay them as a CUDA graph.\n"
             "  model = torch.compile(model, mode=\"reduce-overhead\")";
    case Framework::kTensorFlow:
      return "Raise the batch size, or launch less: fuse kernels with XLA, and run several steps "
             "a call.\n"
             "  model.compile(..., jit_compile=True, steps_per_execution=16)";
    case Framework::kTensorFlow1:
      return "Raise the batch size, or launch less: fuse kernels with XLA.\n"
             "  config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_1";
    case Framework::kJax:
      return "Raise the batch size, or put more work in each call.\n"
             "  state, _ = jax.jit(lambda s, xs: jax.lax.scan(step, s, xs))(state, batches)";
    default:
      return "Raise the batch size, or launch less: fuse kernels, or replay them as a CUDA graph.";
  }
}

std::vector<Finding> find_launch_bound(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  const StepSummary summary = context.facts.get<StepFacts>().summary();
  const Price price = price_of(losses, Remedy::kLaunch, summary);
  const LossFacts::Counts& counts = losses.counts;
  if (share(price.saving, summary.duration()) < kIdleShare || counts.kernels == 0) return {};

  const Contributors::Entry worst = losses.contributors[Remedy::kLaunch].worst();
  std::string evidence =
      fmt::format("It runs {}, of {} on average, and finishes them faster than they come.",
                  count_per_step(counts.kernels, "kernel", summary),
                  format_duration(counts.kernel_time / counts.kernels));
  if (!worst.source.empty()) evidence += fmt::format(" It waits longest for {}.", worst.source);
  Finding finding{.id = "launch-bound",
                  .subject = worst.source,
                  .title = fmt::format("The {} waits {} for the host to launch kernels",
                                       inventory.accelerator(), per_step(price.lost, summary)),
                  .fix = std::string(fix_for_launches(inventory.framework())),
                  .evidence = {{evidence + explain_saving(price, summary), "idle", worst.longest}},
                  .command = "steps"};
  set_cost(finding, price.saving, summary);
  return {finding};
}

std::string fix_for_stall(const Contributors::Entry& contributor, Framework framework) {
  if (framework == Framework::kUnknown) {
    return "Do that work on another thread, while the device runs the previous batch. More NVTX "
           "ranges there would show what it is.";
  }
  if (contributor.state == HostState::kOp) {
    return "That op runs on the CPU. Move it to the device, or into the input pipeline.";
  }
  if (contributor.state != HostState::kPython) {
    return "The framework is busy there before it can launch, most often allocating memory or "
           "moving data. Keep shapes fixed and arrays on the device, and profile after warm-up.";
  }
  std::string move = "Move that work to another thread, or do it every Nth step.";
  if (!contributor.source.empty()) return move;
  std::string_view tracer = "python -m cProfile -s cumtime train.py";
  if (framework == Framework::kPyTorch) tracer = "torch.profiler.profile(..., with_stack=True)";
  return fmt::format("{} This shows which lines it is:\n  {}", move, tracer);
}

std::vector<Finding> find_device_idle(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  const StepSummary summary = context.facts.get<StepFacts>().summary();
  const Price price = price_of(losses, Remedy::kStalls, summary);
  if (share(price.saving, summary.duration()) < kIdleShare) return {};

  const Contributors& contributors = losses.contributors[Remedy::kStalls];
  const Contributors::Entry worst = contributors.worst();
  // Without steps, an empty stretch may only be a capture that outlasted the work.
  if (worst.name.empty() && summary.steps == 0) return {};
  const std::string part = format_share(share(worst.total, contributors.total()));
  Finding finding{.id = "device-idle",
                  .subject = worst.name.empty() ? "untraced" : worst.name,
                  .title = fmt::format("The {} stands idle for {} while the host does other things",
                                       inventory.accelerator(), per_step(price.lost, summary)),
                  .command = "steps"};
  std::string evidence;
  if (worst.name.empty()) {
    evidence = fmt::format(
        "For {} of these long gaps the profile records nothing. It could be Python, logging, a "
        "checkpoint, a loader of your own, or the profiler itself.",
        part);
  } else {
    evidence =
        fmt::format("The largest part of these long gaps, {}, goes to {}.", part, worst.describe());
  }
  finding.fix = fix_for_stall(worst, inventory.framework());
  if (summary.steps == 1) {
    finding.fix =
        "If this is the program's first step, it is one-off set-up: profile a later one. " +
        finding.fix;
  }
  finding.evidence = {{evidence + explain_saving(price, summary), "idle", worst.longest}};
  set_cost(finding, price.saving, summary);
  return {finding};
}

}  // namespace

Advisor launch_bound_advisor() {
  return {.needs = needs<StepFacts, LossFacts>(), .advise = find_launch_bound};
}

Advisor device_idle_advisor() {
  return {.needs = needs<StepFacts, LossFacts>(), .advise = find_device_idle};
}

}  // namespace opscope
