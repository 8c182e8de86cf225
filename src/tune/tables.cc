#include "tune/tables.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tune/verdict.h"

namespace opscope::tune {
namespace {

using MaybeTime = std::optional<double>;
constexpr Unit kTime = Unit::kMicroseconds;

std::vector<Column> after_layer_columns(const std::vector<Column>& own) {
  std::vector<Column> columns{
      {"id", Unit::kId, "Which convolution; the same in each table"},
      {"name", Unit::kText, "In a graph, the first node of this shape"},
      {"shape", Unit::kText, "Input * filter, then any stride, dilation and padding"},
      {"pass", Unit::kText, "`forward`, `backward_data` or `backward_filter`"}};
  columns.insert(columns.end(), own.begin(), own.end());
  return columns;
}

std::vector<Column> before_tuning_columns(std::vector<Column> columns) {
  columns.insert(
      columns.end(),
      {{"loss_us", kTime, "What the heuristic's choices lose to the best in the same layout"},
       {"loss_share", Unit::kShare, "That, as a share of the time with the heuristic's choices"},
       {"tuning_us", kTime, "Tuning in that layout: list, set up and run each candidate once"},
       {"untuned_us", kTime, "The cost of new shapes without tuning: list, and set one up"},
       {"payback_calls", Unit::kCount,
        "Calls after which tuning has paid; null if it never does"}});
  return columns;
}

TableSchema winners_schema() {
  return {
      "winners", "Each convolution's fastest algorithm, beside the library's own choice",
      after_layer_columns({
          {"count", Unit::kCount, "Nodes of this shape"},
          {"dtype", Unit::kText, "`float32`, `float16` or `bfloat16`"},
          {"data_layout", Unit::kText, "The layout in which its data arrives and must leave"},
          {"input", Unit::kText, "The input's sizes, in that layout"},
          {"filter", Unit::kText, "The kernel's sizes, the channels of a group, the filters"},
          {"stride", Unit::kText, "For each axis"},
          {"dilation", Unit::kText, "For each axis"},
          {"padding", Unit::kText, "`valid`, `same`, or before+after for each axis"},
          {"groups", Unit::kCount, "As many as the channels, if it is depthwise"},
          {"layout", Unit::kText, "The winner's: `NHWC`, `NCHW`, or oneDNN's own `blocked`"},
          {"algorithm", Unit::kText, "The winner; null if nothing ran and was right"},
          {"run_us", kTime, "Its median time for one call"},
          {"conversion_us", kTime, "Converting its activations from the data's layout and back"},
          {"total_us", kTime, "The two together"},
          {"heuristic", Unit::kText, "What the library picks untuned, in the data's layout"},
          {"heuristic_us", kTime, "Its median time for one call"},
          {"saving_share", Unit::kShare, "How much of that the winner saves"},
          {"cached", Unit::kFlag, "Whether it was measured by an earlier run"},
      })};
}

TableSchema candidates_schema() {
  return {
      "candidates", "Every algorithm that was tried, each convolution's fastest first",
      after_layer_columns({
          {"layout", Unit::kText, "The layout in which it computes"},
          {"rank", Unit::kId, "Its place in the library's order for that layout, from 1"},
          {"algorithm", Unit::kText, "oneDNN's implementation, or cuDNN's engine and knobs"},
          {"role", Unit::kText, "`winner`, `heuristic` (in its layout), both, or null"},
          {"status", Unit::kText, "`ok`, `wrong`, `unsupported`, `skipped`, `failed`, `crashed`"},
          {"problem", Unit::kText, "Why it is not `ok`"},
          {"notes", Unit::kText, "What cuDNN says of it, such as `tensor cores`"},
          {"run_us", kTime, "The median time for one call"},
          {"low_us", kTime, "The lower end of that median's likely range"},
          {"high_us", kTime, "The upper end"},
          {"repeats", Unit::kCount, "The samples behind it"},
          {"conversion_us", kTime, "Converting its activations from the data's layout and back"},
          {"total_us", kTime, "The call and the conversion together"},
          {"setup_us", kTime, "Building its plan, or generating its code"},
          {"first_run_us", kTime, "Its first call, on the host's clock"},
          {"workspace_bytes", Unit::kBytes, "The scratch memory that it asks for"},
          {"error", Unit::kNumber, "Its largest relative error; null if not finite"},
      })};
}

// What tuning gains and costs, for one layer or summed over many. One unknown makes a sum unknown.
struct Balance {
  std::int64_t shapes = 0;
  MaybeTime heuristic_us = 0, best_us = 0, conversion_us = 0, loss_us = 0;
  double tuning_us = 0, untuned_us = 0;
  std::set<std::pair<Convolution, Layout>> tuned;

  void add(const Layer& layer, const Measurement& measurement, Layout layout) {
    const LayoutVerdict verdict = judge_layout(measurement, layout);
    if (verdict.best == nullptr) return;
    const auto accumulate = [&](MaybeTime& sum, MaybeTime time_us) {
      sum = sum && time_us ? MaybeTime(*sum + *time_us * static_cast<double>(layer.count))
                           : std::nullopt;
    };
    ++shapes;
    accumulate(heuristic_us, verdict.heuristic_us());
    accumulate(best_us, verdict.best->run.median_us);
    accumulate(conversion_us, verdict.best->conversion[ordinal(layer.layout)].median_us);
    accumulate(loss_us, verdict.loss_us());
    if (!tuned.emplace(layer.convolution, layout).second) return;
    tuning_us += verdict.tuning_us;
    untuned_us += verdict.untuned_us;
  }

  Row with_tuning_cells(Row row) const {
    if (shapes == 0) {
      row.resize(row.size() + before_tuning_columns({}).size());
      return row;
    }
    const bool has_share = loss_us && heuristic_us > 0.0;
    row.insert(row.end(), {loss_us, has_share ? Cell(*loss_us / *heuristic_us) : Cell(), tuning_us,
                           untuned_us, payback_calls(tuning_us - untuned_us, loss_us.value_or(0))});
    return row;
  }
};

std::string_view role_of(const Trial& trial, const Trial* winner, const Trial* heuristic) {
  if (&trial == winner) return &trial == heuristic ? "winner, heuristic" : "winner";
  return &trial == heuristic ? "heuristic" : "";
}

class TableMaker {
 public:
  explicit TableMaker(const Tuning& tuning) : tuning_(tuning) {}

  void add(const Layer& layer) {
    const Outcome& outcome = tuning_.outcomes.at(layer.convolution);
    const Measurement& measurement = outcome.measurement;
    layer_cells_ = {winners_.size() + 1, text_or_null(layer.name), shape_text(layer),
                    name_of(layer.convolution.pass)};
    const Trial* winner = find_winner(measurement, layer.layout);
    add_winner(layer, outcome, winner);
    const auto first_candidate = std::ssize(candidates_);
    for (const Layout layout : kLayouts) {
      add_layout(layer, measurement, layout);
      add_candidates(layer, measurement, layout, winner);
      totals_[ordinal(layout)].add(layer, measurement, layout);
    }
    const size_t total = tune_schemas()[2].index_of("total_us");
    std::ranges::stable_sort(
        candidates_.begin() + first_candidate, candidates_.end(), {},
        [&](const Row& row) { return row[total].number().value_or(HUGE_VAL); });
    as_given_.add(layer, measurement, layer.layout);
    if (winner == nullptr) return;
    winners_us_ += total_time(*winner, layer.layout).median_us * static_cast<double>(layer.count);
    ++solved_;
  }

  std::vector<Table> finish() {
    std::vector<Row> totals;
    for (const Layout layout : kLayouts) {
      const Balance& sum = totals_[ordinal(layout)];
      if (sum.shapes == 0) continue;
      totals.push_back(sum.with_tuning_cells(
          {name_of(layout), sum.shapes, sum.heuristic_us, sum.best_us, sum.conversion_us}));
    }
    const std::vector<TableSchema>& schemas = tune_schemas();
    return {{schemas[0], std::move(winners_)},
            {schemas[1], std::move(layouts_)},
            {schemas[2], std::move(candidates_)},
            {schemas[3], std::move(totals)},
            {schemas[4], {summary()}}};
  }

 private:
  Row of_layer(const Row& own) const {
    Row row = layer_cells_;
    row.insert(row.end(), own.begin(), own.end());
    return row;
  }

  void add_winner(const Layer& layer, const Outcome& outcome, const Trial* winner) {
    const Convolution& convolution = layer.convolution;
    Row row = of_layer({layer.count, name_of(convolution.precision), name_of(layer.layout),
                        input_text(layer), filter_text(convolution),
                        sizes_text(convolution.along_axes(&Axis::stride)),
                        sizes_text(convolution.along_axes(&Axis::dilation)),
                        padding_text(convolution), convolution.groups});
    if (winner != nullptr) {
      const LayoutVerdict own = judge_layout(outcome.measurement, layer.layout);
      const double total_us = total_time(*winner, layer.layout).median_us;
      const MaybeTime heuristic_us = own.heuristic_us();
      row.insert(row.end(), {name_of(winner->layout), winner->algorithm, winner->run.median_us,
                             winner->conversion[ordinal(layer.layout)].median_us, total_us,
                             own.heuristic ? Cell(own.heuristic->algorithm) : Cell(), heuristic_us,
                             heuristic_us > 0.0 ? Cell(1 - total_us / *heuristic_us) : Cell()});
    }
    row.resize(tune_schemas()[0].columns.size());
    row.back() = outcome.cached;
    winners_.push_back(std::move(row));
  }

  void add_layout(const Layer& layer, const Measurement& measurement, Layout layout) {
    const LayoutVerdict verdict = judge_layout(measurement, layout);
    if (verdict.best == nullptr) return;
    Balance once;
    once.add({layer.convolution, layer.layout}, measurement, layout);
    layouts_.push_back(once.with_tuning_cells(
        of_layer({name_of(layout), verdict.candidates, verdict.heuristic->algorithm,
                  once.heuristic_us, verdict.best->algorithm, once.best_us, once.conversion_us})));
  }

  void add_candidates(const Layer& layer, const Measurement& measurement, Layout layout,
                      const Trial* winner) {
    const Trial* heuristic = judge_layout(measurement, layout).heuristic;
    int rank = 0;
    for (const Trial& trial : measurement.trials) {
      if (trial.layout != layout) continue;
      Row row = of_layer({name_of(layout), ++rank, trial.algorithm,
                          text_or_null(role_of(trial, winner, heuristic)), name_of(trial.status),
                          text_or_null(trial.problem), text_or_null(trial.notes)});
      if (trial.was_timed()) {
        row.insert(row.end(), {trial.run.median_us, trial.run.low_us, trial.run.high_us,
                               trial.run.repeats, trial.conversion[ordinal(layer.layout)].median_us,
                               total_time(trial, layer.layout).median_us, trial.setup_us,
                               trial.first_run_us, trial.workspace_bytes,
                               std::isfinite(trial.error) ? Cell(trial.error) : Cell()});
      }
      row.resize(tune_schemas()[2].columns.size());
      candidates_.push_back(std::move(row));
    }
  }

  Row summary() const {
    const auto cached = std::ranges::count_if(tuning_.outcomes,
                                              [](const auto& each) { return each.second.cached; });
    // The two times are set side by side, so they must be of the same convolutions.
    const bool compares = solved_ > 0 && as_given_.shapes == solved_;
    return as_given_.with_tuning_cells({name_of(tuning_.backend), tuning_.identity.device,
                                        tuning_.identity.library, tuning_.identity.path,
                                        text_or_null(tuning_.cache_path), tuning_.outcomes.size(),
                                        cached, solved_ > 0 ? Cell(winners_us_) : Cell(),
                                        compares ? Cell(as_given_.heuristic_us) : Cell()});
  }

  const Tuning& tuning_;
  Row layer_cells_;
  std::vector<Row> winners_, layouts_, candidates_;
  std::array<Balance, 3> totals_;
  Balance as_given_;
  double winners_us_ = 0;
  std::int64_t solved_ = 0;
};

}  // namespace

const std::vector<TableSchema>& tune_schemas() {
  static const std::vector<TableSchema> kSchemas{
      winners_schema(),
      {"layouts", "Each convolution in each layout: what tuning costs, and what it gains",
       before_tuning_columns(after_layer_columns({
           {"layout", Unit::kText, "The layout in which it computes"},
           {"candidates", Unit::kCount, "Those that ran"},
           {"heuristic", Unit::kText, "What the library picks untuned"},
           {"heuristic_us", kTime, "Its time; null if it did not run or was wrong"},
           {"best", Unit::kText, "The fastest, if clearly faster than that; else the same"},
           {"best_us", kTime, "Its time"},
           {"conversion_us", kTime, "Converting its activations from the data's layout and back"},
       }))},
      candidates_schema(),
      {"layout_totals", "All the convolutions in one layout, each node called once",
       before_tuning_columns({
           {"layout", Unit::kText, "The layout in which they compute"},
           {"shapes", Unit::kCount, "Rows of `winners` that can run in it, and are summed here"},
           {"heuristic_us", kTime, "With the library's own choices"},
           {"best_us", kTime, "With the best"},
           {"conversion_us", kTime, "More, if each converts from its data's layout and back"},
       })},
      {"tuning", "What measured, and the sums with each convolution in its data's layout",
       before_tuning_columns({
           {"backend", Unit::kText, "`cudnn` or `onednn`"},
           {"device", Unit::kText, "As the cache's key has it"},
           {"library", Unit::kText, "Its name and version"},
           {"library_path", Unit::kText, "The file that was loaded"},
           {"cache", Unit::kText, "The cache's file; null if none was used"},
           {"shapes", Unit::kCount, "Distinct convolutions"},
           {"cached_shapes", Unit::kCount, "Those that an earlier run had measured"},
           {"winners_us", kTime, "One call of each node with its winner, conversions counted"},
           {"heuristic_us", kTime, "The same with the library's own choices"},
       })},
  };
  return kSchemas;
}

std::vector<Table> make_tables(const std::vector<Layer>& layers, const Tuning& tuning) {
  TableMaker maker(tuning);
  for (const Layer& layer : layers) maker.add(layer);
  return maker.finish();
}

}  // namespace opscope::tune
