#include "features/whatif/whatif.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/median.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "features/entries_by.h"
#include "features/job/job_replay.h"
#include "features/steps/rank_waits.h"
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

TableSchema critical_ranks_schema() {
  return {"critical_ranks",
          "The job's critical path, which crosses to the last rank at each collective",
          {{"host", Unit::kText, "A machine"},
           {"rank", Unit::kId, "Its rank"},
           {"device", Unit::kText, "Its device"},
           {"working_us", Unit::kMicroseconds, "Its own time on the path, over all steps"},
           {"transfer_us", Unit::kMicroseconds, "The transfers that began when it arrived"},
           {"total_share", Unit::kShare, "Both as a share of the steps"}}};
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
  // The step whose share of saving is the median: before, and after.
  std::pair<WideDuration, WideDuration> usual;
};

// Fills the table of steps.
MeanPrediction predict(const Context& context, const Matching& matching, const JobChange& change,
                       Table& steps) {
  const auto& prediction = context.facts.get<Prediction>();
  const auto before = replay_job(matching, context.facts.get<RecordedSkeletons>().skeletons, {});
  const auto after = replay_job(matching, prediction.skeletons, change);
  MeanPrediction mean{.matched = prediction.matched};
  std::vector<std::tuple<double, WideDuration, WideDuration>> shares;
  for (size_t index = 0; index < before.size(); ++index) {
    const JobFacts::File& file = matching.job().files[index];
    for (size_t step = 0; step < file.steps.size(); ++step) {
      const JobFacts::StepRow& row = file.steps[step];
      if (!row.is_selected) continue;
      steps.rows.push_back({text_or_null(file.participant.host), file.participant.rank, row.number,
                            row.place.length(), before[index][step], after[index][step]});
      mean.recorded += row.place.length();
      mean.before += before[index][step];
      mean.after += after[index][step];
      shares.emplace_back(share(after[index][step], before[index][step]), before[index][step],
                          after[index][step]);
    }
  }
  if (!shares.empty())
    std::tie(std::ignore, mean.usual.first, mean.usual.second) = upper_median_of(std::move(shares));
  for (WideDuration* sum : {&mean.recorded, &mean.before, &mean.after, &mean.matched}) {
    *sum /= std::max<std::int64_t>(std::ssize(steps.rows), 1);
  }
  // With less work from before the capture, the first step begins sooner, and can seem longer.
  if (change.transfer_scale <= 1) mean.after = std::min(mean.after, mean.before);
  return mean;
}

JobChange job_change(const Hypothesis& hypothesis, const Matching& matching,
                     std::vector<Warning>& warnings) {
  const std::vector<JobFacts::File>& files = matching.job().files;
  for (const std::int64_t rank : hypothesis.on_ranks) {
    if (std::ranges::count(files, rank,
                           [](const JobFacts::File& file) { return file.participant.rank; }) == 0)
      throw Error("--on-ranks: this run has no rank {}.", rank);
  }
  JobChange change{.transfer_scale = 1 / hypothesis.network,
                   .is_balanced = hypothesis.without_imbalance};
  if (hypothesis.without_stragglers) {
    for (const RankSummary& late : RankWaits::of(matching).stragglers())
      change.like_their_peers.insert(late.id);
    if (change.like_their_peers.empty())
      warnings.push_back({"nothing-matched",
                          "No rank is the one that the others mostly wait for. --without imbalance "
                          "evens out all of them."});
  }
  return change;
}

Table critical_ranks_table(const Context& context, const Matching& matching) {
  const auto shares = critical_members(matching, context.facts.get<RecordedSkeletons>().skeletons);
  WideDuration all{};
  for (const auto& [member, each] : shares) all += each.working + each.transfer;
  Table table{critical_ranks_schema()};
  for (const auto& [member, each] : entries_by(
           shares, [](auto, const PathShare& own) { return -(own.working + own.transfer); })) {
    const auto& [participant, device] = matching.members()[member];
    table.rows.push_back({text_or_null(participant.host), participant.rank, text_or_null(device),
                          each.working, each.transfer, share(each.working + each.transfer, all)});
  }
  return table;
}

std::string describe_change(const Hypothesis& hypothesis, const Context& context) {
  std::vector<std::string> parts;
  if (hypothesis.speedup > 1) {
    const std::string& match = context.request.filter.match;
    const bool has_device = !context.facts.get<Inventory>().accelerator().empty();
    parts.push_back(fmt::format("with {} {}",
                                !match.empty()                 ? "what matches " + match
                                : !hypothesis.on_ranks.empty() ? "everything"
                                : has_device                   ? "every kernel"
                                                               : "every op",
                                std::isinf(hypothesis.speedup)
                                    ? "taking no time"
                                    : fmt::format("{:g} times as fast", hypothesis.speedup)));
  }
  std::vector<std::string> causes;
  for (const Remedy remedy : hypothesis.without) causes.emplace_back(name_of(remedy));
  if (!causes.empty()) parts.push_back("without the time lost to " + join(causes, " and "));
  if (!hypothesis.on_ranks.empty() && !parts.empty())
    parts.back() += fmt::format(" on rank{} {}", hypothesis.on_ranks.size() > 1 ? "s" : "",
                                fmt::join(hypothesis.on_ranks, ", "));
  if (hypothesis.without_stragglers)
    parts.emplace_back("with the late ranks as fast as their peers");
  if (hypothesis.without_imbalance) parts.emplace_back("with equal work on all ranks");
  if (hypothesis.network != 1)
    parts.push_back(fmt::format("with a network {:g} times as fast", hypothesis.network));
  if (hypothesis.overlaps)
    parts.emplace_back("with all communication beside the computation, which is the best case");
  return join(parts, " and ");
}

void add_verdict(const Context& context, const Hypothesis& hypothesis, const MeanPrediction& mean,
                 Result& result) {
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
  result.layout.emplace_back(
      Paragraph{fmt::format("{} would take {} instead of {} {}: {} {}.", what,
                            format_duration(mean.after), format_duration(mean.before), change,
                            format_share(std::abs(share(saving, mean.before))),
                            saving < Duration() ? "more" : "less"),
                Paragraph::Style::kStrong});
  // A warm-up can hold nearly all of a gain, and a long run has only one.
  constexpr double kNotableShare = 0.05;
  const auto& [before, after] = mean.usual;
  if (const double usual = share(before - after, before), all = share(saving, mean.before);
      all - usual > std::max(kNotableShare, all / 3)) {
    result.layout.emplace_back(Paragraph{
        fmt::format("That is the mean, and much of it is in a few steps. The usual step would take "
                    "{} instead of {}: {} less. --table predicted_steps shows each.",
                    format_duration(std::min(after, before)), format_duration(before),
                    format_share(std::max(usual, 0.0))),
        Paragraph::Style::kStrong});
  }
  if (hypothesis.speedup == 1 ||
      (!hypothesis.on_ranks.empty() && context.request.filter.match.empty()))
    return;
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
  const auto& path = context.facts.get<PathFacts>();
  const Matching matching(context.facts.get<JobFacts>());
  const Hypothesis hypothesis = Hypothesis::of(context.request);
  std::vector<Warning> warnings = matching.warnings();
  Table steps{predicted_steps_schema()};
  const MeanPrediction mean =
      predict(context, matching, job_change(hypothesis, matching, warnings), steps);
  const WideDuration saving = mean.before - mean.after;
  Result result{.tables = {{prediction_schema(),
                            {{mean.before, mean.after, saving, share(saving, mean.before),
                              mean.recorded, mean.matched}}},
                           critical_path_table(path),
                           std::move(steps),
                           critical_spans_table(path),
                           critical_ranks_table(context, matching)},
                .warnings = std::move(warnings),
                .layout = {run_heading(context)}};
  add_verdict(context, hypothesis, mean, result);
  const bool is_job = matching.members().size() > 1;
  result.presets = {{"No wait for input", {{"without", "input"}}},
                    {"Twice as fast", {{"speedup", "2"}}}};
  if (is_job) {
    result.presets.insert(result.presets.end(), {{"No stragglers", {{"without", "stragglers"}}},
                                                 {"Twice the network", {{"network", "2"}}}});
  }
  if (is_job && std::ranges::count(hypothesis.without, Remedy::kCommunication) > 0 &&
      !hypothesis.without_stragglers && !hypothesis.without_imbalance) {
    result.layout.emplace_back(
        Paragraph{"The ranks would still wait for each other. --without stragglers or imbalance "
                  "removes that."});
  }
  result.layout.emplace_back(TableView{"The job's critical path, by rank",
                                       "critical_ranks",
                                       {{"host", "host", kIfVaries},
                                        {"rank", "rank"},
                                        {"device", "device", kIfVaries},
                                        {"working_us", "working"},
                                        {"transfer_us", "transfer"},
                                        {"total_share", "share"},
                                        {"total_share", "", kAsBar}}});
  result.layout.emplace_back(TableView{
      is_job ? "The path within each rank; --ranks picks one" : "The critical path, as recorded",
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
                     critical_spans_schema(), critical_ranks_schema()},
          .names_all_work = true,
          .needs =
              [](const Options&) {
                return needs<Prediction, PathFacts, JobFacts, RecordedSkeletons>();
              },
          .present = present_whatif};
}

}  // namespace opscope
