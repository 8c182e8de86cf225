#include <fmt/format.h>

#include "base/text/units.h"
#include "features/report/report.h"
#include "features/shapes/shape_facts.h"
#include "features/steps/pricing.h"
#include "features/steps/slow_lines.h"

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
  WideDuration loading{};
  const StepRow* worst = nullptr;
  WideDuration usual{};  // For that one.
  bool all_lead = true;  // None comes after a usual step.
  std::int64_t last_number = 0;

  std::string describe_worst() const {
    return fmt::format("Step {} takes {}, where the usual {}{}step takes {}.", worst->number,
                       format_duration(worst->place.length()),
                       is_serving(worst->kind) ? name_of(worst->kind) : "",
                       is_serving(worst->kind) ? " " : "", format_duration(usual));
  }
};

// Those that happen once, and those that may come again.
std::array<SlowSteps, 2> find_slow_steps(const StepFacts& facts, const ShapeFacts& shapes,
                                         bool shows_habits) {
  const UsualLengths lengths(facts.steps);
  std::array<SlowSteps, 2> found;
  bool leads = true;
  for (size_t i = 0; i < facts.steps.size(); ++i) {
    const StepRow& step = facts.steps[i];
    const auto is_own = [&](size_t other) {
      return other < facts.steps.size() && facts.steps[other].participant == step.participant;
    };
    leads = (leads || !is_own(i - 1)) && lengths.is_slow(step.size());
    const WideDuration excess = step.size().length - lengths.expected(step.size());
    WideDuration explained = shapes.tuning_in(step);
    for (const Part part : kPartsWithOwnFindings) explained += step.parts[part];
    if (!lengths.is_slow(step.size()) || share(explained, excess) >= kExplainedShare) continue;

    const bool is_once = leads || !is_own(i + 1) || !shows_habits ||
                         share(step.parts[Part::kLoading], excess) >= kExplainedShare;
    SlowSteps& slow = found[is_once ? 0 : 1];
    ++slow.count;
    slow.excess += excess - explained;
    slow.loading += step.parts[Part::kLoading];
    slow.all_lead = slow.all_lead && leads;
    slow.last_number = std::max(slow.last_number, step.number);
    if (slow.worst != nullptr && step.place.length() <= slow.worst->place.length()) continue;
    slow.worst = &step;
    slow.usual = lengths.expected(step.size());
  }
  return found;
}

std::string how_to_see_inside(const StepRow& step) {
  return fmt::format("This lists what that step waits for:\n  opscope whatif PATH --steps {}",
                     step.number);
}

// It costs a real run next to nothing, but it skews every mean here.
void describe_once(const SlowSteps& slow, std::int64_t participants, Finding& finding) {
  const std::int64_t count = (slow.count + participants - 1) / participants;
  finding.severity = Severity::kLow;
  finding.cost = slow.excess / participants;
  finding.cost_per = Finding::Per::kRun;
  if (share(slow.loading, slow.excess) >= kExplainedShare) {
    finding.evidence.push_back(
        {fmt::format("CUDA takes {} to load kernels on their first use, which it does once.",
                     format_duration(slow.loading / participants))});
  }
  if (slow.all_lead) {
    finding.title =
        count == 1 ? "The first step is a warm-up, and skews the means"
                   : fmt::format("The first {} steps are a warm-up, and skew the means", count);
    finding.fix = fmt::format(
        "Start the profiler a few steps later, or leave the warm-up out:\n  --steps {}:",
        slow.last_number + 1);
  } else {
    finding.title =
        fmt::format("{} over three times the usual time, which skews the means",
                    count == 1 ? "One step takes" : fmt::format("{} steps take", count));
    finding.fix =
        "A longer profile would show whether that comes again. " + how_to_see_inside(*slow.worst);
  }
}

std::vector<Finding> find_unsteady_steps(const Context& context) {
  const auto& facts = context.facts.get<StepFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  const StepSummary summary = facts.summary();
  const auto participants = static_cast<std::int64_t>(inventory.participants());
  if (summary.steps < kLeastStepsForMedian * participants) return {};
  // Concurrent requests end at uneven intervals, however steady each one is.
  if (std::ranges::any_of(inventory.files, &Inventory::File::steps_overlap)) return {};

  std::vector<Finding> findings;
  const std::array<SlowSteps, 2> found = find_slow_steps(
      facts, context.facts.get<ShapeFacts>(), summary.steps >= kLeastStepsForHabit * participants);
  for (const SlowSteps& slow : found) {
    if (share(slow.excess / summary.steps, summary.duration()) < kUnsteadyShare) continue;
    Finding& finding = findings.emplace_back(
        Finding{.id = "unsteady-steps",
                .subject = fmt::format("step {}", slow.worst->number),
                .evidence = {{slow.describe_worst(), "steps", slow.worst->place}},
                .command = "steps"});
    set_cost(finding, slow.excess / summary.steps, summary);
    const auto& python = context.facts.get<PythonFacts>();
    const SlowLine line = line_that_differs(
        python, [&](const auto& step) { return step.place == slow.worst->place; });
    const bool has_line = line.price.lost * 2 > slow.worst->place.length() - slow.usual;
    if (has_line) {
      finding.evidence.front().text +=
          fmt::format(" {} of it is Python, at {}.", format_duration(line.price.lost),
                      python.describe(line.source));
      if (!line.source.empty()) finding.subject = line.source;
    }
    if (&slow == &found.front()) {
      describe_once(slow, participants, finding);
      continue;
    }
    finding.title =
        fmt::format("{} of {} steps take over three times the usual time, adding {}", slow.count,
                    summary.steps, per_step(slow.excess / summary.steps, summary));
    finding.fix =
        has_line ? "Do that less often, or make it cheaper." : how_to_see_inside(*slow.worst);
  }
  return findings;
}

}  // namespace

Advisor unsteady_steps_advisor() {
  return {.needs = needs<StepFacts, ShapeFacts, PythonFacts>(),
          .advise = find_unsteady_steps,
          .also_in = {"steps"}};
}

}  // namespace opscope
