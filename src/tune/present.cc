#include "tune/present.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "tune/tables.h"
#include "tune/verdict.h"

namespace opscope::tune {
namespace {

using Show = ViewColumn::Show;
using Style = Paragraph::Style;

std::string label_of(const Layer& layer) {
  const Pass pass = layer.convolution.pass;
  if (!layer.name.empty()) return layer.name;
  return shape_text(layer) + (pass == Pass::kForward ? "" : fmt::format(" ({})", name_of(pass)));
}

// Keeps the first message of each kind, and counts the rest.
class Troubles {
 public:
  void add(const std::string& id, const std::string& message) {
    const auto known = std::ranges::find(all_, id, &Warning::id);
    if (known == all_.end()) {
      all_.push_back({id, message});
    } else {
      ++known->count;
    }
  }

  std::vector<Warning> finish() {
    for (Warning& warning : all_) {
      if (warning.count > 1)
        warning.message +=
            fmt::format(" The same goes for {}.", count_of(warning.count - 1, "other"));
    }
    return std::move(all_);
  }

 private:
  std::vector<Warning> all_;
};

std::string why_no_winner(const Layer& layer, const Outcome& outcome, BackendKind backend) {
  if (!outcome.problem.empty()) return outcome.problem;
  const std::vector<Trial>& trials = outcome.measurement.trials;
  if (!trials.empty()) return trials.front().problem;
  return fmt::format("{} has no algorithm for it in {} on this device", title_of(backend),
                     name_of(layer.convolution.precision));
}

void note_trial(const Layer& layer, const Trial& trial, Troubles& troubles) {
  const std::string who =
      fmt::format("{} in {}, for {},", trial.algorithm, name_of(trial.layout), label_of(layer));
  if (trial.status == Status::kWrong) {
    troubles.add("wrong-result", fmt::format("{} cannot win: {}.", who, trial.problem));
  } else if (trial.status == Status::kFailed || trial.status == Status::kCrashed) {
    troubles.add(
        fmt::format("candidate-{}", name_of(trial.status)),
        fmt::format("{} was left out, and the shape is not cached: {}.", who, trial.problem));
  }
}

void note_unsteady(const Layer& layer, const Measurement& measurement, Troubles& troubles) {
  const Trial* trial = find_unsteady(measurement);
  if (trial == nullptr) return;
  troubles.add(
      "unsteady-timings",
      fmt::format("the machine was busy, so the shape is not cached: {} in {} took from {} "
                  "to {} for {}. On a shared CPU, fewer --threads are steadier.",
                  trial->algorithm, name_of(trial->layout), format_microseconds(trial->run.low_us),
                  format_microseconds(trial->run.high_us), label_of(layer)));
}

std::vector<Warning> find_troubles(const std::vector<Layer>& layers, const Tuning& tuning) {
  Troubles troubles;
  for (const Layer& layer : layers) {
    const Outcome& outcome = tuning.outcomes.at(layer.convolution);
    if (find_winner(outcome.measurement, layer.layout) == nullptr) {
      troubles.add("not-tuned", fmt::format("cannot tune {}: {}.", label_of(layer),
                                            why_no_winner(layer, outcome, tuning.backend)));
    }
    note_unsteady(layer, outcome.measurement, troubles);
    for (const Trial& trial : outcome.measurement.trials) note_trial(layer, trial, troubles);
  }
  return troubles.finish();
}

// The cells of a table's first row, as people read them.
class FirstRow {
 public:
  explicit FirstRow(const Table& table) : table_(table) {}

  std::string operator[](std::string_view column) const {
    const Unit unit = table_.schema.columns[table_.schema.index_of(column)].unit;
    return printable(format_cell(table_.at(0, column), unit));
  }
  std::optional<double> number(std::string_view column) const {
    return table_.at(0, column).number();
  }

 private:
  const Table& table_;
};

std::string describe_winner(const FirstRow& winner, std::string_view library) {
  std::string text = fmt::format("The winner is {} in {}: {}", winner["algorithm"],
                                 winner["layout"], winner["total_us"]);
  if (winner.number("conversion_us") > 0.0) {
    text += fmt::format(", of which {} converts from {} and back", winner["conversion_us"],
                        winner["data_layout"]);
  }
  if (!winner.number("saving_share")) return text + ".";
  if (winner.number("saving_share") == 0.0)
    return text +
           fmt::format(". That is {}'s own choice, and no other is clearly faster.", library);
  return text + fmt::format(". That is {} less than the {} of {}'s own choice for {}, {}.",
                            winner["saving_share"], winner["heuristic_us"], library,
                            winner["data_layout"], winner["heuristic"]);
}

std::string describe_winners(const FirstRow& sums, std::string_view library) {
  const std::string text =
      fmt::format("A round, one call of each, takes {} with the winners, conversions counted",
                  sums["winners_us"]);
  if (!sums.number("heuristic_us")) return text + ".";
  return fmt::format("{}, and {} with {}'s own choices in the data's layout.", text,
                     sums["heuristic_us"], library);
}

std::string describe_balance(const FirstRow& sums, const Tuning& tuning, bool is_single) {
  if (!sums.number("tuning_us")) return "";
  std::string cost =
      fmt::format("Within the data's layout, tuning {} costs {}, against {} without.",
                  is_single ? "this shape" : "these shapes", sums["tuning_us"], sums["untuned_us"]);
  if (!sums.number("loss_us")) return cost;
  const std::string_view off = tuning.backend == BackendKind::kCudnn
                                   ? "Turning it off (TF_CUDNN_USE_AUTOTUNE=0)"
                                   : "Not tuning";
  if (sums.number("loss_us") == 0.0)
    return fmt::format("{} {} loses nothing measurable in that layout.", cost, off);
  const auto calls = static_cast<std::int64_t>(sums.number("payback_calls").value_or(0));
  const std::string_view unit = is_single ? "call" : "round";
  return fmt::format("{} {} loses {} a {} ({}), so tuning pays after {}.", cost, off,
                     sums["loss_us"], unit, sums["loss_share"], count_of(calls, unit));
}

std::string describe_cache(const FirstRow& sums, const Tuning& tuning) {
  if (tuning.cache_path.empty() || sums.number("cached_shapes") == 0.0) return "";
  const bool is_all = sums.number("cached_shapes") == sums.number("shapes");
  return fmt::format("{} came from {}; --retune measures again.",
                     is_all ? "All" : sums["cached_shapes"] + " of " + sums["shapes"],
                     sums["cache"]);
}

TableView with_tuning_columns(TableView view) {
  view.columns.insert(view.columns.end(), {{"heuristic_us", "untuned"},
                                           {"best_us", "tuned"},
                                           {"conversion_us", "converting"},
                                           {"loss_share", "lost untuned"},
                                           {"tuning_us", "tuning costs"},
                                           {"payback_calls", "calls to repay"}});
  return view;
}

std::vector<Block> views_of_one() {
  return {TableView{"Candidates",
                    "candidates",
                    {{"layout", "layout"},
                     {"algorithm", "algorithm"},
                     {"run_us", "call"},
                     {"conversion_us", "converting"},
                     {"total_us", "total"},
                     {"role", "role"},
                     {"status", "status", Show::kIfVaries},
                     {"notes", "notes", Show::kIfRoom},
                     {"setup_us", "set-up", Show::kIfRoom},
                     {"workspace_bytes", "workspace", Show::kIfRoom}}},
          with_tuning_columns({"By layout", "layouts", {{"layout", "layout"}}})};
}

std::vector<Block> views_of_many() {
  return {TableView{"Winners",
                    "winners",
                    {{"shape", "input * filter"},
                     {"pass", "pass", Show::kIfVaries},
                     {"dtype", "type", Show::kIfVaries},
                     {"data_layout", "data", Show::kIfVaries},
                     {"count", "nodes", Show::kIfVaries},
                     {"layout", "layout"},
                     {"algorithm", "algorithm"},
                     {"total_us", "total"},
                     {"heuristic_us", "untuned"},
                     {"saving_share", "saved"},
                     {"name", "first node", Show::kIfRoom}}},
          with_tuning_columns({"All in one layout",
                               "layout_totals",
                               {{"layout", "layout"}, {"shapes", "shapes", Show::kIfVaries}}})};
}

// Says once what the winners' view leaves out because it is the same in every row.
std::string describe_question(const Table& winners) {
  const FirstRow first(winners);
  std::string text =
      winners.rows.size() == 1 ? first["shape"] : count_of(std::ssize(winners.rows), "shape");
  for (const auto& [column, prefix] :
       {std::pair{"dtype", ""}, {"pass", ""}, {"data_layout", "data in "}}) {
    const size_t index = winners.schema.index_of(column);
    const auto is_same = [&](const Row& row) { return row[index] == winners.rows.front()[index]; };
    if (std::ranges::all_of(winners.rows, is_same))
      text += fmt::format(" · {}{}", prefix, first[column]);
  }
  return text;
}

}  // namespace

Result present_tuning(const std::vector<Layer>& layers, const Tuning& tuning) {
  Result result{.tables = make_tables(layers, tuning), .warnings = tuning.warnings};
  const std::vector<Warning> troubles = find_troubles(layers, tuning);
  const FirstRow sums(result.table("tuning"));
  if (!sums.number("winners_us"))
    throw Error(std::ranges::find(troubles, "not-tuned", &Warning::id)->message);
  result.warnings.insert(result.warnings.end(), troubles.begin(), troubles.end());

  const bool is_single = layers.size() == 1;
  const Table& winners = result.table("winners");
  const std::string_view library = title_of(tuning.backend);
  const auto say = [&](const std::string& text, Style style = Style::kPlain) {
    if (!text.empty()) result.layout.emplace_back(Paragraph{text, style});
  };
  say(fmt::format("{} · {}\n{}", sums["library"], sums["device"], describe_question(winners)),
      Style::kStrong);
  say(is_single ? describe_winner(FirstRow(winners), library) : describe_winners(sums, library));
  say(describe_balance(sums, tuning, is_single));
  std::ranges::move(is_single ? views_of_one() : views_of_many(),
                    std::back_inserter(result.layout));
  if (!is_single) say("--table layouts and --table candidates show each shape.", Style::kQuiet);
  say(describe_cache(sums, tuning), Style::kQuiet);
  return result;
}

}  // namespace opscope::tune
