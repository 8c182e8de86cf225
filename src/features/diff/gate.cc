#include "features/diff/gate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/diff/statistics.h"

namespace opscope {
namespace {

using Outcome = Gate::Outcome;

Outcome judge(const Diff& diff, const std::string& metric, double limit) {
  const auto found = diff.metrics.find(metric);
  if (found == diff.metrics.end()) {
    return {Outcome::kUndecided, metric + " is not among the figures of these runs"};
  }
  if (!found->second)
    return {Outcome::kUndecided, metric + " was recorded in only one of the runs"};
  const EstimatedChange& estimate = *found->second;
  // Anything is infinitely more than nothing.
  const double change = estimate.share().value_or(INFINITY);
  const bool is_over = change > limit;
  const std::string rise =
      fmt::format("{} rose {}, over the limit of {:g}%", metric,
                  estimate.share() ? "by " + format_share(change) : "from zero", limit * 100);
  if (is_over && estimate.verdict == Verdict::kWorse) return {Outcome::kFailed, rise};
  if (is_over)
    return {Outcome::kUndecided, rise + ", but that may be noise, which more runs would tell"};
  if (estimate.verdict != Verdict::kUnsure) return {};
  const std::optional<double> highest = estimate.high_share();
  // A kind with a step or two, beside others, has passed if it did not rise.
  if (!highest && std::ranges::count(diff.kind_metrics, metric) > 0) return {};
  if (!highest) return {Outcome::kUndecided, metric + " has too few steps to be judged"};
  if (*highest <= limit || *highest - change <= kWidestUsefulMargin) return {};
  return {Outcome::kUndecided, metric + " varies too much to be judged"};
}

}  // namespace

Outcome Gate::apply(Diff& diff) const {
  std::vector<std::string> failures;
  std::vector<std::string> doubts;
  std::vector<std::string> judged = metrics;
  if (!diff.kind_metrics.empty() && std::erase(judged, "step_us") > 0) {
    judged.insert(judged.end(), diff.kind_metrics.begin(), diff.kind_metrics.end());
  }
  for (const std::string& metric : judged) {
    const Outcome outcome = judge(diff, metric, limit);
    if (outcome.kind == Outcome::kPassed) continue;
    (outcome.kind == Outcome::kFailed || fails_if_unsure ? failures : doubts)
        .push_back(outcome.reason);
  }
  // What the figures leave out could be what got slower.
  for (const Warning& warning : diff.warnings) {
    if (!equals_any(warning.id, {"ranks-differ", "recorded-again"})) continue;
    (fails_if_unsure ? failures : doubts)
        .emplace_back(warning.id == "ranks-differ" ? "some runs lack ranks that others have"
                                                   : "a later recording has the same name");
  }
  Outcome outcome;
  std::string text = fmt::format("Gate passed: no rise of over {:g}% was found in {}.", limit * 100,
                                 join(judged, ", "));
  if (!failures.empty()) {
    outcome = {Outcome::kFailed, join(failures, "; ")};
    text = fmt::format("Gate failed: {}.", outcome.reason);
  } else if (!doubts.empty()) {
    outcome = {Outcome::kUndecided, join(doubts, "; ")};
    text = fmt::format("Gate undecided: {}.", outcome.reason);
  }
  for (const std::string& doubt : doubts) {
    diff.warnings.push_back({"gate-undecided", doubt + "."});
  }
  diff.layout.emplace_back(Paragraph{text, Paragraph::Style::kStrong});
  return outcome;
}

}  // namespace opscope
