#include "app/trial/present.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/median.h"
#include "base/text/units.h"

namespace opscope::trial {
namespace {

TableSchema trials_schema() {
  return {
      "trials",
      "Each change, and last the winners `together` if there are several",
      {{"change", Unit::kText, "Its name, as --changes takes it"},
       {"applied", Unit::kFlag, "Whether it was tried"},
       {"reason", Unit::kText, "Why not, or how it failed"},
       {"before_us", Unit::kMicroseconds, "A step with no change"},
       {"after_us", Unit::kMicroseconds, "A step with it"},
       {"change_share", Unit::kShare, "The difference; less is better"},
       {"change_low_share", Unit::kShare, "The low end of its 95% interval"},
       {"change_high_share", Unit::kShare, "The high end"},
       {"verdict", Unit::kText, "As diff gives it, or diverged or failed"},
       {"predicted_share", Unit::kShare, "What the findings that name it predicted"},
       {"peak_bytes", Unit::kBytes, "The first rank's peak, on its GPU or else resident"},
       {"loss_change_share", Unit::kShare, "The mean difference of the loss at the same step"},
       {"code", Unit::kText, "What to paste: a line for each place"},
       {"loss", Unit::kText, "How the loss compares, in words"},
       {"alters", Unit::kText, "What it can change besides the speed"},
       {"one_off_us", Unit::kMicroseconds,
        "The most that it added to the warm-up, as by compiling"},
       {"runs", Unit::kCount, "The runs that were timed"},
       {"recommended", Unit::kFlag, "Whether fresh runs confirmed its gain, with a sound loss"}}};
}

TableSchema baseline_schema() {
  return {"baseline",
          "The program with no change",
          {{"step_us", Unit::kMicroseconds, "A step"},
           {"steps", Unit::kCount, "The steps timed in each run"},
           {"runs", Unit::kCount, "The runs that were timed"},
           {"peak_bytes", Unit::kBytes, "As in trials"},
           {"loss_change_share", Unit::kShare, "How far the loss differs between these runs"}}};
}

std::string_view describe_effect(Fix::Alters alters) {
  constexpr std::array kWords{"", "rounding", "rounding and random numbers", "precision",
                              "random numbers and the order of data"};
  return kWords[static_cast<size_t>(alters)];
}

std::string describe_loss(const LossChange& loss) {
  constexpr std::array kWords{"not seen", "same", "differs", "diverges"};
  const std::string word = kWords[static_cast<size_t>(loss.verdict)];
  return loss.verdict >= LossChange::Verdict::kDiffers && loss.share
             ? word + " by " + format_share(*loss.share)
             : word;
}

std::vector<double> each_run(const Arm& arm, double Timing::* field) {
  std::vector<double> values;
  values.reserve(arm.runs.size());
  for (const Timing& run : arm.runs) values.push_back(run.*field);
  return values;
}

std::int64_t peak_of(const Arm& arm) {
  return static_cast<std::int64_t>(median_of(each_run(arm, &Timing::peak_bytes)));
}

Row row_of(const Experiment& experiment, const Arm& arm) {
  const TableSchema schema = trials_schema();
  Row row(schema.columns.size());
  const auto set = [&](std::string_view column, Cell cell) {
    row[schema.index_of(column)] = std::move(cell);
  };
  const bool is_unfinished = arm.is_applied() && arm.runs.empty() && !arm.has_failed;
  set("change", arm.fixes.size() > 1 ? "together" : arm.fixes.front()->name);
  set("applied", arm.is_applied() && !is_unfinished);
  set("reason", text_or_null(is_unfinished ? experiment.cut_short : arm.reason));
  set("predicted_share", arm.predicted_share);
  set("code", text_or_null(join(arm.code, "\n")));
  set("alters", text_or_null(describe_effect(arm.alters())));
  set("runs", arm.runs.size());
  set("recommended", std::ranges::all_of(arm.fixes, [&](const Fix* fix) {
        return experiment.recommended.contains(fix);
      }));
  if (arm.has_failed) set("verdict", "failed");
  if (arm.runs.empty() || arm.has_failed) return row;

  const EstimatedChange gain = experiment.gain_of(arm);
  const LossChange loss = experiment.loss_of(arm);
  const bool is_in_doubt = arm.was_not_confirmed && gain.verdict == Verdict::kBetter;
  set("before_us", gain.before);
  set("after_us", gain.after);
  set("change_share", gain.share());
  set("change_low_share", gain.low_share());
  set("change_high_share", gain.high_share());
  set("verdict", loss.verdict == LossChange::Verdict::kDiverges
                     ? "diverged"
                     : name_of(is_in_doubt ? Verdict::kUnsure : gain.verdict));
  set("peak_bytes", peak_of(arm));
  set("loss_change_share", loss.share);
  set("loss", describe_loss(loss));
  const double one_off_us = std::ranges::max(each_run(arm, &Timing::warm_up_us)) -
                            std::ranges::max(each_run(experiment.baseline, &Timing::warm_up_us));
  constexpr double kLeastOneOffUs = 500'000;
  set("one_off_us", one_off_us < kLeastOneOffUs ? 0 : one_off_us);
  return row;
}

// Those with one reason go together.
void add_reasons(const Table& trials, Result& result) {
  std::map<std::string, std::vector<std::string>> skipped;
  for (size_t row = 0; row < trials.rows.size(); ++row) {
    const std::string* reason = trials.at(row, "reason").text();
    const std::string& name = *trials.at(row, "change").text();
    if (reason == nullptr) continue;
    if (trials.at(row, "applied") == Cell(true))
      result.layout.emplace_back(Paragraph{fmt::format("With {}, {}", name, *reason)});
    else
      skipped[*reason].push_back(name);
  }
  std::vector<std::string> lines;
  lines.reserve(skipped.size());
  for (const auto& [reason, names] : skipped)
    lines.push_back(fmt::format("Not tried, as {}: {}.", reason, join(names, ", ")));
  if (!lines.empty())
    result.layout.emplace_back(Paragraph{join(lines, "\n"), Paragraph::Style::kQuiet});
}

std::string describe_recommendation(const Experiment& experiment) {
  if (experiment.recommended.empty()) {
    if (!experiment.cut_short.empty())
      return "No gain was confirmed before " + experiment.cut_short + ".";
    return "No change is recommended: none had a sure gain of 5% with a loss that was seen to be "
           "sound.";
  }
  const Arm* chosen = experiment.together ? &*experiment.together : nullptr;
  std::string notes;
  for (const Arm& arm : experiment.changes) {
    if (!experiment.recommended.contains(arm.fixes.front())) continue;
    if (experiment.recommended.size() == 1) chosen = &arm;
    if (arm.alters() > Fix::Alters::kRounding)
      notes += fmt::format("\n{} can change {} (loss: {}).", arm.fixes.front()->name,
                           describe_effect(arm.alters()), describe_loss(experiment.loss_of(arm)));
  }
  const EstimatedChange gain = experiment.gain_of(*chosen);
  const bool is_one = chosen->fixes.size() == 1;
  return fmt::format("{}: {}, {:.2g} times as fast. To keep {}:\n  {}{}",
                     is_one ? "With " + std::string(chosen->fixes.front()->name) : "Together",
                     format_microseconds(gain.after), gain.before / gain.after,
                     is_one ? "it" : "them", join(chosen->code, "\n  "), notes);
}

}  // namespace

std::vector<TableSchema> schemas() { return {trials_schema(), baseline_schema()}; }

Result present(const Experiment& experiment) {
  using enum ViewColumn::Show;
  Table trials{trials_schema()};
  for (const Arm& arm : experiment.changes) trials.rows.push_back(row_of(experiment, arm));
  if (experiment.together) trials.rows.push_back(row_of(experiment, *experiment.together));
  Table baseline{baseline_schema()};
  Result result;
  if (const Arm& arm = experiment.baseline; !arm.runs.empty()) {
    const double step_us = experiment.gain_of(arm).before;
    const std::optional<double> spread = experiment.loss_of(arm).baseline_share;
    baseline.rows.push_back(
        {step_us, experiment.window.steps, arm.runs.size(), peak_of(arm), spread});
    std::string text = fmt::format("A step takes {}, with a peak of {}.",
                                   format_microseconds(step_us), format_bytes(peak_of(arm)));
    if (spread)
      text += *spread == 0
                  ? " Its loss is the same in every run."
                  : fmt::format(" Its loss differs by {} between runs.", format_share(*spread));
    result.layout.emplace_back(Paragraph{text, Paragraph::Style::kStrong});
  }
  result.layout.emplace_back(TableView{.table = "trials",
                                       .columns = {{"change", "change"},
                                                   {"runs", "runs", kIfRoom},
                                                   {"after_us", "step"},
                                                   {"change_share", "gain", kAlways, true},
                                                   {"change_low_share", "from", kIfRoom, true},
                                                   {"change_high_share", "to", kIfRoom, true},
                                                   {"verdict", "verdict"},
                                                   {"predicted_share", "predicted", kIfRoom, true},
                                                   {"loss", "loss"},
                                                   {"peak_bytes", "peak"},
                                                   {"one_off_us", "once", kIfNotZero}},
                                       .where_column = "applied",
                                       .where_value = true,
                                       .is_whole = true});
  add_reasons(trials, result);
  result.layout.emplace_back(Paragraph{describe_recommendation(experiment)});
  if (!experiment.cut_short.empty())
    result.warnings.push_back(
        {"cut-short", "The trials are not complete: " + experiment.cut_short + "."});
  result.tables = {std::move(trials), std::move(baseline)};
  return result;
}

}  // namespace opscope::trial
