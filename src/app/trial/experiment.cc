#include "app/trial/experiment.h"

#include <algorithm>

#include "base/error.h"
#include "base/io/scratch_folder.h"
#include "base/text/units.h"
#include "session/analyse.h"
#include "session/registry.h"

namespace opscope::trial {
namespace {

constexpr double kWindowSeconds = 2;
constexpr std::int64_t kFewestSteps = 10;
constexpr std::int64_t kMostSteps = 2000;
constexpr std::int64_t kFewestInAProgram = 6;
// Above this, the cost of starting a step no longer counts.
constexpr double kShortStepUs = 10'000;

Window window_for(double step_us, const Notes& notes) {
  const auto fitting = static_cast<std::int64_t>(kWindowSeconds * 1e6 / std::max(step_us, 1.0));
  const std::int64_t steps = std::clamp(fitting, kFewestSteps, kMostSteps);
  Window window{.skip = std::max<std::int64_t>(steps / 5, 4),
                .steps = steps,
                .weight = static_cast<std::int64_t>(notes.number("weight")),
                .patience_s = 3 * static_cast<double>(steps) * step_us * 1e-6};
  if (!notes.text("ended").empty()) fit_window(window, notes);
  return window;
}

std::string line_to_paste(const Edit& edit, const std::string& site, const std::string& code) {
  using enum Edit::Form;
  if (edit.form == kVariable) return code;
  const std::string_view hint = edit.form == kKeywords ? ""
                                : edit.form == kAroundForward
                                    ? "  # around the forward pass and the loss"
                                    : "  # before this line";
  return fmt::format("{}  {}{}", site, code, hint);
}

// The hooks note each site as the edit's number, the line, the name and the value.
void place_edit(Arm& arm, const Edit& edit, size_t number, const Notes& notes,
                const std::string& chosen_value) {
  const auto [first, last] = notes.lines.equal_range("site " + std::to_string(number));
  for (auto line = first; line != last; ++line) {
    std::vector<std::string> fields = line->second;
    fields.resize(3);
    if (arm.edits.empty())
      arm.edits.push_back({&edit, chosen_value.empty() ? fields[2] : chosen_value, fields[0]});
    arm.code.push_back(
        line_to_paste(edit, fields[0], code_of(edit, arm.edits.front().value, fields[1])));
  }
}

std::string reason_to_skip(const Fix& fix, const Arm& arm, bool is_called_for, const Notes& notes) {
  if (fix.needs_gpu && notes.text("device") == "cpu") return "it needs a GPU";
  if (!is_called_for) return "the profile does not call for it";
  return arm.is_applied() ? "" : "it is in use, or no line of the program can take it";
}

}  // namespace

Fix::Alters Arm::alters() const {
  Fix::Alters most = Fix::Alters::kNothing;
  for (const Fix* fix : fixes) most = std::max(most, fix->alters);
  return most;
}

size_t Experiment::count_applied() const {
  return std::ranges::count_if(changes, &Arm::is_applied);
}

EstimatedChange Experiment::gain_of(const Arm& arm) const {
  const auto samples_of = [](const Arm& side) {
    Samples samples;
    for (const Timing& run : side.runs) samples.push_back(run.step_us);
    return samples;
  };
  return compare_samples(samples_of(baseline), samples_of(arm), Statistic::kMedian, Confidence::k95,
                         {}, {.on_cpu = 1});
}

LossChange Experiment::loss_of(const Arm& arm) const {
  const auto losses_of = [](const Arm& side) {
    std::vector<Losses> all;
    for (const Timing& run : side.runs) all.push_back(run.losses);
    return all;
  };
  return compare_losses(losses_of(baseline), losses_of(arm),
                        arm.alters() <= Fix::Alters::kRounding);
}

std::optional<double> Experiment::predicted_share(const std::vector<const Fix*>& fixes) const {
  std::optional<double> share;
  for (const Finding& finding : findings) {
    const auto is_named = [&](const Fix* fix) {
      return finding.fixes.contains(std::string(fix->name));
    };
    if (finding.cost_share && std::ranges::any_of(fixes, is_named))
      share = std::max(share.value_or(0) - *finding.cost_share, -1.0);
  }
  return share;
}

void fit_window(Window& window, const Notes& notes) {
  const auto count = static_cast<std::int64_t>(notes.number("count"));
  if (count < kFewestInAProgram) {
    throw Error("the program {} after {}, and timing takes at least {}.", notes.text("ended"),
                count_of(count, "step"), kFewestInAProgram);
  }
  window.skip = std::min(window.skip, count / 3);
  window.steps = std::min(window.steps, count - window.skip);
}

Experiment plan_experiment(const Launcher& launcher, const std::vector<std::string>& wanted,
                           const Say& say) {
  std::vector<PlannedEdit> all;
  for (const Fix& fix : fixes()) {
    for (const Edit& edit : fix.edits) all.push_back({&edit});
  }
  const ScratchFolder logs;
  const Notes notes = launcher.survey(all, logs.path());
  if (!notes.stopped_by.empty())
    throw Error("nothing is known yet: {} during the recording.", notes.stopped_by);
  if (!notes.failure.empty()) throw Error("the program fails with no change: {}", notes.failure);
  if (notes.lines.empty())
    throw Error("the program ran no step to time.\n{}", join(notes.journal, "\n"));
  // This throws for a program that is too short, before its profile is opened.
  window_for(1, notes);
  const Analysis& report = *find_analysis("report");
  Result result = analyse(report, make_request(report, {}), choose_run(logs.path()));
  const double step_us = result.table("summary").at(0, "median_us").number().value_or(1e6);
  say(fmt::format("a step ends at {}, and takes {} under the profiler.", notes.text("step"),
                  format_microseconds(step_us)));

  Experiment experiment{.window = window_for(step_us, notes),
                        .findings = std::move(result.findings)};
  std::map<std::string, std::string> advised;
  for (const Finding& finding : experiment.findings)
    advised.insert(finding.fixes.begin(), finding.fixes.end());
  size_t number = 0;
  for (const Fix& fix : fixes()) {
    const std::string name(fix.name);
    const bool is_advised = advised.contains(name);
    Arm arm{.fixes = {&fix}, .predicted_share = experiment.predicted_share({&fix})};
    bool is_for_framework = false;
    for (const Edit& edit : fix.edits) {
      is_for_framework = is_for_framework || name_of(edit.framework) == notes.text("framework");
      if (!arm.is_applied()) place_edit(arm, edit, number, notes, advised[name]);
      ++number;
    }
    if (wanted.empty() ? !is_for_framework : std::ranges::count(wanted, name) == 0) continue;
    const bool is_called_for = !wanted.empty() || is_advised ||
                               fix.trigger == Fix::Trigger::kAlways ||
                               (fix.trigger == Fix::Trigger::kShortSteps && step_us < kShortStepUs);
    arm.reason = is_for_framework ? reason_to_skip(fix, arm, is_called_for, notes)
                                  : "it is not for " + notes.text("framework");
    if (!arm.reason.empty()) arm = {.fixes = {&fix}, .reason = arm.reason};
    if (arm.is_applied() && arm.edits.front().edit->form == Edit::Form::kStepFunction)
      experiment.window.function = notes.text("function");
    experiment.changes.push_back(std::move(arm));
  }
  return experiment;
}

}  // namespace opscope::trial
