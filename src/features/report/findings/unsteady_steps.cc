#include <fmt/format.h>

#include "base/text/units.h"
#include "features/report/report.h"
#include "features/shapes/shape_facts.h"
#include "features/steps/pricing.h"

namespace opscope {
namespace {

// With fewer, the median says little.
constexpr std::int64_t kLeastStepsForMedian = 3;
// And with fewer than this, a later slow step need not be one that comes again.
constexpr std::int64_t kLeastStepsForHabit = 5;
// Steps on a shared machine, or with inputs of several sizes, differ by this much as it is.
constexpr double kUnsteadyShare = 0.15;
// A slow step that owes this much of its excess to one of these has a finding of its own.
constexpr double kExplainedShare = 0.25;
constexpr std::array kPartsWithOwnFindings{Part::kInput, Part::kCompile, Part::kCommunication};

struct SlowSteps {
  std::int64_t count = 0;
  WideDuration excess{};
  bool only_first = true;
  const StepRow* worst = nullptr;
};

SlowSteps find_slow_steps(const StepFacts& facts, const ShapeFacts& shapes, WideDuration median) {
  SlowSteps slow;
  for (size_t i = 0; i < facts.steps.size(); ++i) {
    const StepRow& step = facts.steps[i];
    const WideDuration excess = step.place.length() - median;
    WideDuration explained = shapes.tuning_in(step);
    for (const Part part : kPartsWithOwnFindings) explained += step.parts[part];
    if (step.place.length() <= median * kSlowStepFactor ||
        share(explained, excess) >= kExplainedShare) {
      continue;
    }
    ++slow.count;
    slow.excess += excess - explained;
    if (i > 0 && facts.steps[i - 1].participant == step.participant) slow.only_first = false;
    if (slow.worst == nullptr || step.place.length() > slow.worst->place.length())
      slow.worst = &step;
  }
  return slow;
}

std::vector<Finding> find_unsteady_steps(const Context& context) {
  const auto& facts = context.facts.get<StepFacts>();
  const StepSummary summary = facts.summary();
  const auto participants =
      static_cast<std::int64_t>(context.facts.get<Inventory>().participants());
  if (summary.steps < kLeastStepsForMedian * participants) return {};
  // Concurrent requests end at uneven intervals, however steady each one is.
  if (std::ranges::any_of(context.facts.get<Inventory>().files, &Inventory::File::steps_overlap)) {
    return {};
  }
  const SlowSteps slow = find_slow_steps(facts, context.facts.get<ShapeFacts>(), summary.median);
  if (share(slow.excess / summary.steps, summary.duration()) < kUnsteadyShare) return {};

  if (!slow.only_first && summary.steps < kLeastStepsForHabit * participants) return {};

  const StepRow& worst = *slow.worst;
  const std::string evidence =
      fmt::format("Step {} takes {}; the median is {}.", worst.number,
                  format_duration(worst.place.length()), format_duration(summary.median));
  Finding finding{.id = "unsteady-steps",
                  .subject = fmt::format("step {}", worst.number),
                  .evidence = {{evidence, "steps", worst.place}},
                  .command = "steps"};
  set_cost(finding, slow.excess / summary.steps, summary);
  if (slow.only_first) {
    // It costs a real run next to nothing, but it skews every mean here.
    finding.severity = Severity::kLow;
    finding.cost = slow.excess / participants;
    finding.cost_per = Finding::Per::kRun;
    finding.title = "The first step is a warm-up, and skews the means";
    finding.fix = fmt::format(
        "Start the profiler a few steps later, or leave that step out:\n"
        "  --steps {}:",
        worst.number + 1);
  } else {
    finding.title =
        fmt::format("{} of {} steps take over three times the usual time, adding {}", slow.count,
                    summary.steps, per_step(slow.excess / summary.steps, summary));
    finding.fix = fmt::format(
        "See what is in such a step: often a checkpoint, an evaluation, logging, garbage "
        "collection or a larger input. Then do it less often, or on another thread.\n"
        "  opscope whatif PATH --steps {}",
        worst.number);
  }
  return {finding};
}

}  // namespace

Advisor unsteady_steps_advisor() {
  return {
      .needs = needs<StepFacts, ShapeFacts>(), .advise = find_unsteady_steps, .also_in = {"steps"}};
}

}  // namespace opscope
