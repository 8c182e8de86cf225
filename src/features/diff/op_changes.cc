#include "features/diff/op_changes.h"

#include <algorithm>
#include <cmath>

#include "base/text/text.h"

namespace opscope {
namespace {

struct OpInRuns {
  std::string type;
  double mean_count = 0;
  std::map<size_t, SteadyRun::OpSeries> by_run;
};
using Ops = std::map<SteadyRun::OpName, OpInRuns>;
using OpEntry = Ops::value_type;

// Stricter than the summary: among hundreds of ops, one in twenty would be too many false alarms.
constexpr Confidence kConfidence = Confidence::k99;

// Either may be missing.
struct OpPair {
  const OpEntry* before = nullptr;
  const OpEntry* after = nullptr;
  EstimatedChange change;
};

Ops ops_of(std::span<const SteadyRun> runs, std::string_view by) {
  Ops ops;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (auto& [name, series] : runs[run].ops(by)) {
      OpInRuns& op = ops[name];
      op.type = series.type;
      op.mean_count += series.mean_count / static_cast<double>(runs.size());
      op.by_run[run] = std::move(series);
    }
  }
  return ops;
}

std::vector<Stretches> times_of(std::span<const SteadyRun> runs, const OpEntry* op) {
  std::vector<Stretches> all;
  for (size_t run = 0; run < runs.size(); ++run) {
    std::span<const std::pair<size_t, double>> times;
    if (op != nullptr && op->second.by_run.contains(run)) times = op->second.by_run.at(run).times;
    all.push_back(Stretches::of_sparse(times, runs[run].steady().size()));
  }
  return all;
}

// Frameworks number layers and instructions as they go, so versions disagree on the suffixes:
// "model_1/dense_3/MatMul" and "fusion.12" become "model/dense/MatMul" and "fusion".
std::string without_counters(std::string_view name) {
  std::string plain;
  for (size_t at = 0; at < name.size();) {
    size_t end = at + 1;
    while (end < name.size() && is_digit(name[end])) ++end;
    const bool is_counter = (name[at] == '_' || name[at] == '.') && end > at + 1 &&
                            (end == name.size() || name[end] == '_' || !is_word(name[end]));
    if (!is_counter) plain += name.substr(at, end - at);
    at = end;
  }
  return plain;
}

// By name; then, among the rest, those that differ only in their counters, if as many came as went.
std::vector<OpPair> pair_ops(const Ops& before, const Ops& after) {
  struct Unmatched {
    std::vector<const OpEntry*> before;
    std::vector<const OpEntry*> after;
  };
  std::map<OpKey, Unmatched> unmatched;
  const auto family_of = [&](const OpEntry& op) -> Unmatched& {
    return unmatched[{op.first.first, without_counters(op.first.second), op.second.type}];
  };
  std::vector<OpPair> pairs;
  for (const OpEntry& op : before) {
    if (const auto twin = after.find(op.first); twin != after.end()) {
      pairs.push_back({&op, &*twin});
    } else {
      family_of(op).before.push_back(&op);
    }
  }
  for (const OpEntry& op : after) {
    if (!before.contains(op.first)) family_of(op).after.push_back(&op);
  }
  const auto name = [](const OpEntry* op) { return std::string_view(op->first.second); };
  for (auto& [family, ops] : unmatched) {
    if (ops.before.size() != ops.after.size()) {
      for (const OpEntry* op : ops.before) pairs.push_back({.before = op});
      for (const OpEntry* op : ops.after) pairs.push_back({.after = op});
      continue;
    }
    std::ranges::stable_sort(ops.before, natural_less, name);
    std::ranges::stable_sort(ops.after, natural_less, name);
    for (size_t i = 0; i < ops.before.size(); ++i) pairs.push_back({ops.before[i], ops.after[i]});
  }
  return pairs;
}

// An op that runs a varying number of times in a step, as a pipeline's do, shows nothing.
double counted_change(double before_count, double after_count) {
  const auto is_whole = [](double count) { return std::abs(count - std::round(count)) < 1e-6; };
  return before_count > 0 && is_whole(before_count) && is_whole(after_count)
             ? (after_count / before_count) - 1
             : 0;
}

Workload workload_of(const OpPair& pair) {
  if (pair.before == nullptr) return {};
  return {pair.before->first.first == Side::kHost ? 1.0 : 0.0,
          counted_change(pair.before->second.mean_count,
                         pair.after != nullptr ? pair.after->second.mean_count : 0)};
}

Row row_of(const OpPair& pair) {
  const auto& [before, after, change] = pair;
  const OpEntry& op = after != nullptr ? *after : *before;
  const bool in_both = before != nullptr && after != nullptr;
  const std::string_view alone = after != nullptr ? "new" : "gone";
  const auto count = [](const OpEntry* side) {
    return side != nullptr ? side->second.mean_count : 0;
  };
  return {name_of(op.first.first),
          op.first.second,
          text_or_null(op.second.type),
          in_both ? "both" : alone,
          change.before,
          change.after,
          change.difference(),
          change.share(),
          change.low_share(),
          change.high_share(),
          name_of(change.verdict),
          count(before),
          count(after),
          in_both && before->first != after->first ? before->first.second : Cell()};
}

}  // namespace

TableSchema op_changes_schema() {
  return {"op_changes",
          "Every op's time in a step, the largest change first",
          {{"side", Unit::kText, "host or device"},
           {"name", Unit::kText, "The op, or the type that --by asks for"},
           {"type", Unit::kText, "The kind of op"},
           {"presence", Unit::kText, "both, new or gone"},
           {"before_us", Unit::kMicroseconds, "Its mean self time in a step; 0 if it is new"},
           {"after_us", Unit::kMicroseconds, "The same afterwards; 0 if it is gone"},
           {"change_us", Unit::kMicroseconds, "The difference"},
           {"change_share", Unit::kShare, "The difference as a share of before"},
           {"change_low_share", Unit::kShare, "The lower end of that share's interval"},
           {"change_high_share", Unit::kShare, "Its upper end"},
           {"verdict", Unit::kText, "better, worse, same or unsure"},
           {"before_count", Unit::kNumber, "Its mean executions in a step"},
           {"after_count", Unit::kNumber, "The same afterwards"},
           {"before_name", Unit::kText, "Its earlier name, if only its counters changed"}}};
}

OpChanges OpChanges::between(std::span<const SteadyRun> before, std::span<const SteadyRun> after,
                             std::string_view by, const Noise& noise) {
  const Ops before_ops = ops_of(before, by);
  const Ops after_ops = ops_of(after, by);
  std::vector<OpPair> pairs = pair_ops(before_ops, after_ops);
  for (OpPair& pair : pairs) {
    pair.change = compare_stretches(times_of(before, pair.before), times_of(after, pair.after),
                                    Statistic::kMean, kConfidence, noise, workload_of(pair));
  }
  std::ranges::stable_sort(pairs, {}, [](const OpPair& pair) {
    return std::pair(-std::abs(pair.change.difference()), -pair.change.after);
  });
  OpChanges changes{.table = {op_changes_schema()}};
  for (const OpPair& pair : pairs) {
    changes.table.rows.push_back(row_of(pair));
    Totals& side = changes.totals[(pair.after != nullptr ? pair.after : pair.before)->first.first];
    const bool ran_before = pair.before != nullptr && pair.before->second.mean_count > 0;
    side.before_us += pair.change.before;
    side.counted_us +=
        ran_before ? pair.change.before * workload_of(pair).counted_change : pair.change.after;
  }
  return changes;
}

double OpChanges::counted_share(Side side, double step_us) const {
  const auto found = totals.find(side);
  if (found == totals.end() || step_us <= 0) return 0;
  // Ops on several threads or devices add up to more than the step.
  return found->second.counted_us / std::max(found->second.before_us, step_us);
}

}  // namespace opscope
