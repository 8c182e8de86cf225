#include "analysis/diff/gate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace opscope {
namespace {

struct Outcome {
  enum Kind : std::uint8_t { kPassed, kFailed, kUndecided } kind = kPassed;
  std::string reason;
};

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
  const bool is_over = at("change_share").number().value_or(INFINITY) > limit;
  const std::string rise = fmt::format("{} rose {}, over the limit of {:g}%", metric,
                                       at("change_share").is_null()
                                           ? "from zero"
                                           : "by " + format_cell(at("change_share"), Unit::kShare),
                                       limit * 100);
  if (is_over && at("verdict") == Cell("worse")) return {Outcome::kFailed, rise};
  if (is_over) return {Outcome::kUndecided, rise + ", but that may be noise"};
  if (at("verdict") != Cell("unsure")) return {};
  const std::optional<double> highest = at("change_high_share").number();
  if (!highest) return {Outcome::kUndecided, metric + " has too few steps to be judged"};
  if (*highest <= limit) return {};
  return {Outcome::kUndecided, metric + " varies too much from step to step to be judged"};
}

}  // namespace

std::vector<std::string> Gate::apply(Result& diff) const {
  std::vector<std::string> failures;
  std::vector<std::string> doubts;
  for (const std::string& metric : metrics) {
    const Outcome outcome = judge(diff.table("summary"), metric, limit);
    if (outcome.kind == Outcome::kPassed) continue;
    (outcome.kind == Outcome::kFailed || fails_if_unsure ? failures : doubts)
        .push_back(outcome.reason);
  }
  for (const std::string& doubt : doubts) {
    diff.warnings.push_back(
        {"gate-undecided", fmt::format("{}. --fail-unsure would fail the gate for that.", doubt)});
  }
  std::string text = fmt::format("Gate passed: no rise of over {:g}% was found in {}.", limit * 100,
                                 join(metrics, ", "));
  if (!doubts.empty()) text = fmt::format("Gate undecided: {}.", join(doubts, "; "));
  if (!failures.empty()) text = fmt::format("Gate failed: {}.", join(failures, "; "));
  diff.layout.emplace_back(Paragraph{text, Paragraph::Style::kStrong});
  return failures;
}

}  // namespace opscope
