#include <fmt/format.h>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/fixes/fixes.h"
#include "features/steps/rank_waits.h"
#include "features/steps/slow_lines.h"
#include "features/steps/steps.h"

namespace opscope {
namespace {

constexpr size_t kMostLines = 3;

Advice fix_for_line(const PythonFacts::Key& key, const Inventory& inventory) {
  if (key.source.empty()) {
    return Advice(
               "Python scans all its objects again and again. Exempt those that live for the whole "
               "run, once the model and the data are loaded.")
        .with("gc-freeze", inventory);
  }
  if (key.cause == PythonCause::kGc) {
    return Advice(
               "Leave out that gc.collect(): tensors are freed without it, unless they are in a "
               "cycle of references. Or exempt from it the objects that live for the whole run.")
        .with("gc-freeze", inventory);
  }
  if (key.cause == PythonCause::kBlocked) {
    return "Unless the step needs its result at once, hand that call to another thread, and "
           "collect the "
           "result a step later:\n  pending = executor.submit(call, *arguments)  # a "
           "ThreadPoolExecutor";
  }
  return "Make that line cheaper, as one array operation in place of a loop does. If it prepares "
         "the "
         "batch, move it into the input pipeline, which can run ahead of the model.";
}

Finding slow_line_finding(const PythonFacts& python, const SlowLine& slow,
                          const Inventory& inventory) {
  const auto& [key, line] = python.main_entry(slow.source);
  const std::string cost = slow.price.describe(slow.price.lost);
  constexpr std::array kDoings{"Python computes there", "Python collects garbage there",
                               "Python is blocked there, and uses no CPU"};
  std::string evidence = slow.source.empty() ? "Python begins these collections by itself"
                                             : kDoings[static_cast<size_t>(key.cause)];
  if (!line.callee.empty() && key.cause != PythonCause::kGc)
    evidence += ", in " + std::string(after_last(line.callee, " > "));
  Finding finding{.id = "slow-python",
                  .subject = slow.source.empty() ? "garbage collection" : slow.source,
                  .title = slow.source.empty()
                               ? "Garbage collection takes " + cost
                               : fmt::format("{} takes {}", python.describe(slow.source), cost),
                  .evidence = {{evidence + ". No op runs meanwhile.", "python", line.longest}},
                  .command = "model"};
  fix_for_line(key, inventory).give_to(finding);
  set_cost(finding, slow.price);
  return finding;
}

std::string_view fix_for_pause(Phase phase, const Inventory& inventory) {
  const bool saves = phase == Phase::kCheckpoint;
  if (inventory.loop() == TrainingLoop::kTrainer) {
    return saves ? "Save less often.\n  TrainingArguments(..., save_steps=500)"
                 : "Evaluate less often.\n  TrainingArguments(..., eval_steps=500)";
  }
  if (inventory.loop() == TrainingLoop::kLightning) {
    return saves ? "Save less often.\n  ModelCheckpoint(every_n_train_steps=500)"
                 : "Evaluate less often.\n  Trainer(..., val_check_interval=500)";
  }
  if (!saves) return "Evaluate less often, or on fewer batches.";
  return inventory.framework() == Framework::kTensorFlow
             ? "Save less often. With Keras:\n  ModelCheckpoint(path, save_freq=\"epoch\")"
             : "Save less often, or write a copy of the state from another thread.";
}

// One evaluation is in the report's table of kinds, and is what a training run is meant to do.
std::optional<Finding> find_pauses(const Context& context, Phase phase) {
  const auto& inventory = context.facts.get<Inventory>();
  const StepSummary summary = context.facts.get<StepFacts>().summary();
  std::map<std::uint32_t, std::vector<const PythonFacts::Pause*>> by_file;
  for (const PythonFacts::Pause& pause : context.facts.get<PythonFacts>().pauses) {
    if (pause.phase == phase) by_file[pause.place.file].push_back(&pause);
  }
  if (by_file.empty() || summary.steps == 0) return std::nullopt;
  // Often only one rank saves, and all wait for it.
  const auto& pauses = by_file.begin()->second;
  WideDuration total{};
  for (const PythonFacts::Pause* pause : pauses) total += pause->place.length();
  const auto count = std::ssize(pauses);
  const std::int64_t steps = std::max<std::int64_t>(
      summary.steps / static_cast<std::int64_t>(inventory.participants()), 1);
  const Price price{total / steps, total / steps, summary.duration() + (total / steps)};
  if (!price.matters(2 * kLeastCostShare) || (count == 1 && phase == Phase::kEvaluation))
    return std::nullopt;

  const PythonFacts::Pause& first = *pauses.front();
  const std::string what =
      fmt::format("{}{}{}", phase == Phase::kCheckpoint ? "A checkpoint" : "An evaluation",
                  first.source.empty() ? "" : " at ", first.source);
  Finding finding{
      .id = count >= steps - 1 && count > 1 ? "slow-python" : "unsteady-steps",
      .subject = first.source.empty() ? std::string(name_of(phase)) : first.source,
      .title = fmt::format("{} adds {}", what, price.describe(price.lost)),
      .fix = std::string(fix_for_pause(phase, inventory)),
      .evidence = {{fmt::format(
                        "It comes {} in {}, and takes {}. The steps' own times leave it out.",
                        count == 1 ? "once" : count_of(count, "time"), count_of(steps, "step"),
                        format_duration(total / count)),
                    "python", first.place}},
      .command = "model"};
  set_cost(finding, price);
  if (count > 1) return finding;
  finding.title = fmt::format("{} takes {}", what, format_duration(total));
  finding.fix =
      "This profile is too short to show how often it comes. If that is often: " + finding.fix;
  finding.severity = Severity::kLow;
  finding.cost = total;
  finding.cost_per = Finding::Per::kRun;
  return finding;
}

std::vector<Finding> find_slow_python(const Context& context) {
  const auto& python = context.facts.get<PythonFacts>();
  // The finding about a straggler names its line.
  std::set<std::uint32_t> late;
  for (const RankSummary& each :
       RankWaits::of(Matching(context.facts.get<JobFacts>())).stragglers())
    late.insert(each.member.participant.number);
  std::vector<Finding> findings;
  for (const SlowLine& line :
       slow_lines(python, context.facts.get<LossFacts>(), &PythonFacts::Spent::elsewhere, late)) {
    if (findings.size() < kMostLines)
      findings.push_back(slow_line_finding(python, line, context.facts.get<Inventory>()));
  }
  for (const Phase phase : {Phase::kCheckpoint, Phase::kEvaluation}) {
    if (std::optional<Finding> finding = find_pauses(context, phase))
      findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace

Advisor slow_python_advisor() {
  return {.needs = needs<PythonFacts, LossFacts, JobFacts, StepFacts>(),
          .advise = find_slow_python,
          .also_in = {"model"}};
}

}  // namespace opscope
