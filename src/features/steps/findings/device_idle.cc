#include <fmt/format.h>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/fixes/fixes.h"
#include "features/steps/pricing.h"
#include "features/steps/slow_lines.h"
#include "features/steps/steps.h"
#include "import/names/gpu.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

// No host keeps a device perfectly busy, and the profiler itself slows every launch.
constexpr double kIdleShare = 0.1;
// Of events this short, it takes many to make a long gap.
constexpr Duration kShortCall = std::chrono::microseconds(500);

Advice fix_for_launches(const Inventory& inventory, const LossFacts& losses) {
  const Framework framework = inventory.framework();
  if (losses.counts.kernels_in_graphs * 2 > losses.counts.kernels) {
    return "Most kernels already run in CUDA graphs, and the host's work between those is the "
           "limit. "
           "Raise the batch size, or bring that work into the graph.";
  }
  if (losses.traits.serves) {
    return "Few kernels run in CUDA graphs. See that the engine may use them for this batch size, "
           "which --enforce-eager in vLLM and --disable-cuda-graph in SGLang forbid.";
  }
  if (losses.traits.generates) {
    return "Raise the batch size, or use a cache of fixed size, with which generate() compiles its "
           "decode steps.\n"
           "  model.generate(..., cache_implementation=\"static\")";
  }
  if (losses.traits.is_compiled && framework == Framework::kTensorFlow) {
    return Advice("Raise the batch size, or run several steps a call.")
        .with("steps-per-execution", inventory);
  }
  switch (framework) {
    case Framework::kPyTorch:
      return Advice(
                 "Raise the batch size, or launch less: let torch.compile fuse kernels and replay "
                 "them as a CUDA graph.")
          .with("cuda-graphs", inventory);
    case Framework::kTensorFlow:
      return Advice(
                 "Raise the batch size, or launch less: fuse kernels with XLA, and run several "
                 "steps a call.")
          .with("jit-compile", inventory)
          .with("steps-per-execution", inventory);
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
  const Price price = price_of(losses, Remedy::kLaunch);
  const LossFacts::Counts& counts = losses.counts;
  if (!price.matters(kIdleShare) || counts.kernels == 0) return {};

  const Contributors::Entry worst = losses.contributors[Remedy::kLaunch].worst();
  std::string evidence =
      fmt::format("It runs {}, of {} on average, and finishes them faster than they come.",
                  count_per_step(counts.kernels, "kernel", losses),
                  format_duration(counts.kernel_time / counts.kernels));
  if (!worst.source.empty()) evidence += fmt::format(" It waits longest for {}.", worst.source);
  Finding finding{.id = "launch-bound",
                  .subject = worst.source,
                  .title = fmt::format("The {} waits {} for the host to launch kernels",
                                       inventory.accelerator(), price.describe(price.lost)),
                  .evidence = {{evidence + price.explain_saving(), "idle", worst.longest}},
                  .command = "steps"};
  fix_for_launches(inventory, losses).give_to(finding);
  set_cost(finding, price);
  const auto has_graphs_off = [](const Inventory::File& file) {
    return std::ranges::count(file.notes, ProducerNote::Topic::kGraphsOff, &ProducerNote::topic) >
           0;
  };
  if (std::ranges::any_of(inventory.files, has_graphs_off)) {
    finding.estimated = true;
    finding.evidence.push_back(
        {"XLA turns its CUDA graphs off while it is profiled, so a real run pays less than this."});
    finding.fix.insert(
        0, "First time a step without the profiler. If it is nearly as slow, the cost is real. ");
  }
  return {finding};
}

std::string how_to_see_lines(Framework framework) {
  if (framework == Framework::kUnknown) return "More NVTX ranges there would show what it is.";
  return "This records which line it is:\n  opscope record -- python train.py";
}

struct Diagnosis {
  std::string evidence;
  std::string fix;
};

Diagnosis diagnose_stalls(const Contributors& contributors, Framework framework) {
  const Contributors::Entry worst = contributors.worst();
  const std::string longest = format_duration(worst.longest.length());
  if (worst.name.empty() && !worst.source.empty()) {
    return {fmt::format("{} is in Python, at {}.", contributors.worst_part(), worst.source),
            "Make that code cheaper, or run it while the device works."};
  }
  if (worst.name.empty()) {
    return {fmt::format("For {} of these long gaps the profile records nothing.",
                        format_share(share(worst.total, contributors.total()))),
            how_to_see_lines(framework)};
  }
  if (worst.longest.length() < kShortCall) {
    return {fmt::format("No one call is slow: the host makes many that launch nothing, and the "
                        "costliest kind takes {} at most.",
                        longest),
            "Look for a loop over many small tensors, and do it in one op. " +
                (worst.source.empty() ? how_to_see_lines(framework)
                                      : "Start at " + worst.source + ".")};
  }
  std::string evidence = fmt::format("{} is in {}, for up to {} at a time",
                                     contributors.worst_part(), worst.describe(), longest);
  evidence += worst.within.empty() ? "." : fmt::format(", in {}.", worst.within);
  if (manages_device_memory(worst.within.empty() ? worst.name : worst.within)) {
    return {evidence,
            framework == Framework::kPyTorch
                ? "The driver is allocating or freeing memory. Leave out torch.cuda.empty_cache(), "
                  "and let the pool grow in place:\n"
                  "  PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
                : "The driver is allocating or freeing memory. Keep buffers from step to step."};
  }
  if (worst.state == HostState::kPython && !worst.source.empty()) {
    return {evidence,
            "Make that code cheaper, or run it while the device works. If it prepares the input, "
            "it belongs in the input pipeline's workers."};
  }
  if (worst.state == HostState::kPython || framework == Framework::kUnknown) {
    return {evidence + " The profile records nothing inside it.", how_to_see_lines(framework)};
  }
  if (worst.state == HostState::kOp && !names::kRunBoundaries.has(worst.name)) {
    return {evidence,
            "That op launches nothing, and takes its time on the CPU. If it computes, move it to "
            "the device or into the input pipeline."};
  }
  return {evidence,
          "The profile does not show why that call is slow. Samples of the native stack would:\n"
          "  py-spy record --native -o native.svg -- python train.py"};
}

std::vector<Finding> find_device_idle(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  Price price = price_of(losses, Remedy::kStalls);
  // Those have findings of their own.
  for (const SlowLine& line :
       slow_lines(context.facts.get<PythonFacts>(), losses, &PythonFacts::Spent::elsewhere)) {
    price.lost -= line.price.lost;
    price.saving -= line.price.lost;
  }
  price.saving = std::max(price.saving, WideDuration());
  if (!price.matters(kIdleShare)) return {};

  const Contributors& contributors = losses.contributors[Remedy::kStalls];
  const Contributors::Entry worst = contributors.worst();
  auto [evidence, fix] = diagnose_stalls(contributors, inventory.framework());
  if (price.is_per_step && losses.steps.size() == inventory.participants()) {
    evidence += " One step cannot show whether that happens in every step, or only in the first.";
  }
  Finding finding{.id = "device-idle",
                  .subject = worst.name.empty()                    ? "untraced"
                             : worst.longest.length() < kShortCall ? "short calls"
                                                                   : worst.name,
                  .title = fmt::format("The {} stands idle for {} while the host does other things",
                                       inventory.accelerator(), price.describe(price.lost)),
                  .fix = std::string(trim(fix)),
                  .evidence = {{evidence + price.explain_saving(), "idle", worst.longest}},
                  .command = "steps"};
  set_cost(finding, price);
  return {finding};
}

std::vector<Finding> find_queued_work(const Context& context) {
  // A device takes some microseconds between any two kernels.
  constexpr Duration kUsualGap = std::chrono::microseconds(20);
  const auto& losses = context.facts.get<LossFacts>();
  const Price price = price_of(losses, Remedy::kQueued);
  const Contributors& contributors = losses.contributors[Remedy::kQueued];
  if (!price.matters(kIdleShare) || contributors.pieces() == 0) return {};

  const Contributors::Entry worst = contributors.worst();
  const WideDuration mean = contributors.total() / contributors.pieces();
  const bool is_spread = mean < kUsualGap && worst.total < worst.pieces * kUsualGap;
  Finding finding{
      .id = "queued-work",
      .subject = worst.name,
      .title =
          fmt::format("The {} stands idle for {} with its next work already launched",
                      context.facts.get<Inventory>().accelerator(), price.describe(price.lost)),
      .fix = is_spread ? "A faster host would not help. Run fewer and larger kernels: fuse them, "
                         "or raise the batch size."
                       : "A faster host would not help. The work waits for something that this "
                         "file does not hold. Nsight Systems also records waits between streams "
                         "and other processes on the device:\n"
                         "  nsys profile --cuda-graph-trace=node --gpuctxsw=true --export=sqlite "
                         "python train.py",
      .evidence = {{(is_spread ? fmt::format("These are gaps between kernels, of {} on average.",
                                             format_duration(mean))
                               : fmt::format("{} comes before work of {}, for up to {} at a time.",
                                             contributors.worst_part(), worst.describe(),
                                             format_duration(worst.longest.length()))) +
                        price.explain_saving(),
                    "idle", worst.longest}},
      .command = "steps"};
  set_cost(finding, price);
  return {finding};
}

}  // namespace

Advisor queued_work_advisor() { return {.needs = needs<LossFacts>(), .advise = find_queued_work}; }

Advisor launch_bound_advisor() {
  return {.needs = needs<LossFacts>(), .advise = find_launch_bound};
}

Advisor device_idle_advisor() {
  return {.needs = needs<LossFacts, PythonFacts>(), .advise = find_device_idle};
}

}  // namespace opscope
