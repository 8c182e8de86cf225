#include "features/diff/gate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/text.h"
#include "features/diff/statistics.h"

namespace opscope {
namespace {

using Outcome = Gate::Outcome;

Outcome judge(const Table& summary, const std::string& metric, double limit) {
  const auto found =
      std::ranges::find(summary.rows, Cell(metric), [](const Row& row) { return row.front(); });
  if (found == summary.rows.end()) {
    return {Outcome::kUndecided, metric + " is not among the figures of these runs"};
  }
  const auto at = [&](std::string_view column) {
    return (*found)[summary.schema.index_of(column)];
  };
  if (at("before").is_null() || at("after").is_null()) {
    return {Outcome::kUndecided, metric + " was recorded in only one of the runs"};
  }
  // Anything is infinitely more than nothing.
  const double change = at("change_share").number().value_or(INFINITY);
  const bool is_over = change > limit;
  const std::string rise = fmt::format("{} rose {}, over the limit of {:g}%", metric,
                                       at("change_share").is_null()
                                           ? "from zero"
                                           : "by " + format_cell(at("change_share"), Unit::kShare),
                                       limit * 100);
  if (is_over && at("verdict") == Cell("worse")) return {Outcome::kFailed, rise};
  if (is_over)
    return {Outcome::kUndecided, rise + ", but that may be noise, which more runs would tell"};
  if (at("verdict") != Cell("unsure")) return {};
  const std::optional<double> highest = at("change_high_share").number();
  if (!highest) return {Outcome::kUndecided, metric + " has too few steps to be judged"};
  if (*highest <= limit || *highest - change <= kWidestUsefulMargin) return {};
  return {Outcome::kUndecided, metric + " varies too much to be judged"};
}

}  // namespace

Outcome Gate::apply(Result& diff) const {
  std::vector<std::string> failures;
  std::vector<std::string> doubts;
  for (const std::string& metric : metrics) {
    const Outcome outcome = judge(diff.table("summary"), metric, limit);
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
                                 join(metrics, ", "));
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
