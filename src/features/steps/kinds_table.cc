#include "features/steps/kinds_table.h"

#include <fmt/format.h>

#include "base/median.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "features/entries_by.h"

namespace opscope {
namespace {

struct KindTotals {
  std::vector<WideDuration> lengths;
  WideDuration total{};
  double tokens = 0;
  WideDuration time_of_tokens{};  // Of the steps that state theirs.

  std::optional<double> token_us() const {
    return tokens > 0 && time_of_tokens > Duration()
               ? std::optional(to_microseconds(time_of_tokens) / tokens)
               : std::nullopt;
  }
};

auto kinds_by_time(const StepFacts& facts) {
  std::map<StepKind, KindTotals> kinds;
  for (const StepRow& step : facts.steps) {
    KindTotals& totals = kinds[step.kind];
    totals.lengths.push_back(step.place.length());
    totals.total += step.place.length();
    totals.tokens += static_cast<double>(step.tokens.value_or(0));
    if (step.tokens) totals.time_of_tokens += step.place.length();
  }
  return entries_by(kinds, [](StepKind kind, const KindTotals& totals) {
    return std::pair(kind != StepKind::kTrain, -totals.total);
  });
}

}  // namespace

TableSchema step_kinds_schema() {
  return {"step_kinds",
          "The steps by their kind: training, then the one that takes the most time",
          {{"kind", Unit::kText, "train, eval, prefill, decode or mixed"},
           {"count", Unit::kCount, "Its steps, over all hosts or ranks"},
           {"median_us", Unit::kMicroseconds,
            "Its median step; in decoding, the time between a request's tokens"},
           {"mean_us", Unit::kMicroseconds, "Its mean step"},
           {"tokens_per_second", Unit::kNumber,
            "Tokens over the time of its steps, on one host or rank"},
           {"token_us", Unit::kMicroseconds, "The same as the time for a token"}}};
}

Table step_kinds_table(const StepFacts& facts) {
  Table table{step_kinds_schema()};
  for (const auto& [kind, totals] : kinds_by_time(facts)) {
    const std::optional<double> token_us = totals.token_us();
    table.rows.push_back({text_or_null(name_of(kind)), totals.lengths.size(),
                          median_of(totals.lengths), totals.total / std::ssize(totals.lengths),
                          token_us ? 1e6 / *token_us : Cell(), token_us});
  }
  return table;
}

TableView step_kinds_view() {
  return {.table = "step_kinds",
          .columns = {{"kind", "kind"},
                      {"count", "steps"},
                      {"median_us", "median"},
                      {"mean_us", "mean"},
                      {"token_us", "a token"},
                      {"tokens_per_second", "tokens a second"}}};
}

std::string describe_kinds(const StepFacts& facts) {
  std::vector<std::string> parts;
  bool stands_apart = false;
  for (const auto& [kind, totals] : kinds_by_time(facts)) {
    if (kind == StepKind::kUnknown) continue;
    stands_apart = stands_apart || kind != StepKind::kTrain;
    parts.push_back(fmt::format(
        "{}{} {} step {}{}", parts.empty() ? "A" : "a", kind == StepKind::kEval ? "n" : "",
        name_of(kind), parts.empty() ? "takes " : "", format_duration(median_of(totals.lengths))));
  }
  if (!stands_apart) return "";
  if (parts.size() > 1) parts.back().insert(0, "and ");
  return join(parts, ", ") + ".";
}

}  // namespace opscope
