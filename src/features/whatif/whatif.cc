#include "features/whatif/whatif.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/entries_by.h"
#include "features/whatif/whatif_facts.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

TableSchema prediction_schema() {
  return {"prediction",
          "The mean step, or the whole span of a run with no steps",
          {{"before_us", Unit::kMicroseconds, "Replayed unchanged"},
           {"after_us", Unit::kMicroseconds, "Replayed with the change"},
           {"saving_us", Unit::kMicroseconds, "The difference"},
           {"saving_share", Unit::kShare, "That as a share of the step"},
           {"recorded_us", Unit::kMicroseconds, "As recorded"},
           {"matched_us", Unit::kMicroseconds, "The time of what was made faster"}}};
}

TableSchema critical_path_schema() {
  return {"critical_path",
          "What the recorded steps had to wait for; its rows add up to the steps",
          {{"name", Unit::kText, "An op, or another event where there is none"},
           {"side", Unit::kText, "host or device"},
           {"total_us", Unit::kMicroseconds, "Its time on the path, over all steps"},
           {"total_share", Unit::kShare, "That time as a share of the steps"}}};
}

TableSchema predicted_steps_schema() {
  return {"predicted_steps",
          "The prediction for each step",
          {{"host", Unit::kText, "Its machine"},
           {"rank", Unit::kId, "Its rank"},
           {"step", Unit::kId, "Its number"},
           {"recorded_us", Unit::kMicroseconds, "As recorded"},
           {"before_us", Unit::kMicroseconds, "Replayed unchanged"},
           {"after_us", Unit::kMicroseconds, "Replayed with the change"}}};
}

TableSchema critical_spans_schema() {
  return {"critical_spans",
          "The path through each file's median step, piece by piece",
          {{"file", Unit::kId, "Its file's number"},
           {"step", Unit::kId, "The step"},
           {"track", Unit::kId, "Its thread or stream"},
           {"start_us", Unit::kMicroseconds, "Since the first event of its host or rank"},
           {"end_us", Unit::kMicroseconds, "Likewise"},
           {"side", Unit::kText, "host or device"},
           {"name", Unit::kText, "As in critical_path"}}};
}

Table critical_path_table(const PathFacts& path) {
  const auto rows = entries_by(path.totals, [](const auto&, WideDuration total) { return -total; });
  WideDuration all{};
  for (const auto& row : rows) all += row.second;
  Table table{critical_path_schema()};
  for (const auto& [key, total] : rows) {
    table.rows.push_back({key.second, name_of(key.first), total, share(total, all)});
  }
  return table;
}

Table critical_spans_table(const PathFacts& path) {
  Table table{critical_spans_schema()};
  for (const PathFacts::Span& span : path.spans) {
    table.rows.push_back({span.place.file, span.step, span.place.track, span.place.start,
                          span.place.end, name_of(span.side), span.name});
  }
  return table;
}

struct MeanPrediction {
  WideDuration recorded{};
  WideDuration before{};
  WideDuration after{};
  WideDuration matched{};
};

MeanPrediction mean_of(const Prediction& prediction) {
  MeanPrediction mean{.matched = prediction.matched};
  for (const Prediction::StepRow& step : prediction.steps) {
    mean.recorded += step.place.length();
    mean.before += step.before;
    mean.after += step.after;
  }
  for (WideDuration* sum : {&mean.recorded, &mean.before, &mean.after, &mean.matched}) {
    *sum /= std::max<std::int64_t>(std::ssize(prediction.steps), 1);
  }
  return mean;
}

std::string describe_change(const Hypothesis& hypothesis, const Context& context) {
  std::vector<std::string> parts;
  if (hypothesis.speedup > 1) {
    const std::string& match = context.request.filter.match;
    const bool has_device = !context.facts.get<Inventory>().accelerator().empty();
    parts.push_back(fmt::format("with {} {}",
                                !match.empty() ? "what matches " + match
                                : has_device   ? "every kernel"
                                               : "every op",
                                std::isinf(hypothesis.speedup)
                                    ? "taking no time"
                                    : fmt::format("{:g} times as fast", hypothesis.speedup)));
  }
  for (const Remedy remedy : hypothesis.without) {
    parts.push_back(fmt::format("without the time lost to {}", name_of(remedy)));
  }
  return join(parts, " and ");
}

void add_verdict(const Context& context, const MeanPrediction& mean, Result& result) {
  const Hypothesis hypothesis =
      Hypothesis::parse(context.request.options, !context.request.filter.match.empty());
  const std::string change = describe_change(hypothesis, context);
  const std::string_view what = context.facts.get<Inventory>().all_steps ? "A step" : "The run";
  if (change.empty()) {
    result.layout.emplace_back(
        Paragraph{fmt::format("{} takes {}. To predict a change, add --match REGEX --speedup 2, or "
                              "--without input.",
                              what, format_duration(mean.recorded))});
    return;
  }
  const WideDuration saving = mean.before - mean.after;
  result.layout.emplace_back(Paragraph{
      fmt::format("{} would take {} instead of {} {}: {} less.", what, format_duration(mean.after),
                  format_duration(mean.before), change, format_share(share(saving, mean.before))),
      Paragraph::Style::kStrong});
  if (hypothesis.speedup == 1) return;
  if (mean.matched == Duration()) {
    result.warnings.push_back(
        {"nothing-matched",
         "--match finds no op or kernel of the model in these steps; `opscope ops` lists them."});
  } else if (hypothesis.without.empty()) {
    const double shed = to_microseconds(mean.matched) * (1 - 1 / hypothesis.speedup);
    result.layout.emplace_back(Paragraph{fmt::format(
        "That work takes {} and would shed {}, of which {} is on the critical path.",
        format_duration(mean.matched), format_microseconds(shed), format_duration(saving))});
  }
}

Result present_whatif(const Context& context) {
  const auto& prediction = context.facts.get<Prediction>();
  const auto& path = context.facts.get<PathFacts>();
  const MeanPrediction mean = mean_of(prediction);
  Table steps{predicted_steps_schema()};
  for (const Prediction::StepRow& step : prediction.steps) {
    steps.rows.push_back({text_or_null(step.participant.host), step.participant.rank, step.number,
                          step.place.length(), step.before, step.after});
  }
  const WideDuration saving = mean.before - mean.after;
  Result result{.tables = {{prediction_schema(),
                            {{mean.before, mean.after, saving, share(saving, mean.before),
                              mean.recorded, mean.matched}}},
                           critical_path_table(path),
                           std::move(steps),
                           critical_spans_table(path)},
                .layout = {run_heading(context)}};
  add_verdict(context, mean, result);
  result.layout.emplace_back(TableView{"The critical path, as recorded",
                                       "critical_path",
                                       {{"name", "name"},
                                        {"side", "side"},
                                        {"total_us", "total"},
                                        {"total_share", "share"},
                                        {"total_share", "", kAsBar}}});
  return result;
}

}  // namespace

Analysis whatif_analysis() {
  return {.name = "whatif",
          .summary = "What would the step take if this were faster?",
          .options = Hypothesis::options(),
          .tables = {prediction_schema(), critical_path_schema(), predicted_steps_schema(),
                     critical_spans_schema()},
          .names_all_work = true,
          .needs = [](const Options&) { return needs<Prediction, PathFacts>(); },
          .present = present_whatif};
}

}  // namespace opscope
