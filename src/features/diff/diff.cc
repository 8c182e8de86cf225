#include "features/diff/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "features/diff/diff_sides.h"
#include "features/diff/diff_summary.h"
#include "features/diff/op_changes.h"
#include "features/diff/steady_run.h"
#include "features/memory/memory_facts.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

// Few enough for one screen, or one comment on a pull request.
constexpr size_t kChangesShown = 10;
constexpr size_t kArrivalsShown = 5;
constexpr size_t kPartsShown = 3;

struct WarmUpValue {
  static constexpr const char* kPython = "int";
  static std::optional<std::optional<size_t>> parse(std::string_view text) {
    const std::optional<size_t> steps = parse_number<size_t>(text);
    return steps || text == "auto" ? std::make_optional<std::optional<size_t>>(steps)
                                   : std::nullopt;
  }
  static std::string expected() { return "a number of steps or auto"; }
};

constexpr Option kDiffBy{"by", "GROUP", "What a row of ops stands for", ChoiceValue{"name,type"},
                         "name"};
constexpr Option kWarmUp{"warm-up", "N", "Steps to leave out at the start of each run",
                         WarmUpValue{}, "auto"};
constexpr Option kNoise{"noise", "PERCENT",
                        "How far runs of one program differ, if you have measured that",
                        PercentageValue{}};

TableSchema model_changes_schema() {
  TableSchema schema{
      "model_changes",
      "The time of each phase, layer and line of Python in a step, the largest changes first",
      {{"what", Unit::kText, "phase, layer or line"}, {"name", Unit::kText, "Which one"}}};
  const TableSchema ops = op_changes_schema();
  for (const char* name : {"before_us", "after_us", "change_us", "change_share", "verdict"})
    schema.columns.push_back(ops.columns[ops.index_of(name)]);
  return schema;
}

TableSchema compared_runs_schema() {
  return {"compared_runs",
          "The runs of both sides",
          {{"which", Unit::kText, "before or after"},
           {"run", Unit::kText, "Its name"},
           {"path", Unit::kText, "Where it is"},
           {"framework", Unit::kText, "The framework that ran"},
           {"participants", Unit::kCount, "Its hosts or ranks"},
           {"steps", Unit::kCount, "The steps compared"},
           {"warm_up_steps", Unit::kCount, "The steps left out before those"},
           {"kind", Unit::kText, "Their kind, where kinds are compared apart"}}};
}

TableSchema step_times_schema() {
  return {"step_times",
          "Each step of those runs",
          {{"which", Unit::kText, "before or after"},
           {"step", Unit::kId, "The program's own number, or a count from 0"},
           {"duration_us", Unit::kMicroseconds, "Its mean over the hosts or ranks"},
           {"warm_up", Unit::kFlag, "Whether it was left out"},
           {"run", Unit::kText, "Its run's name"},
           {"kind", Unit::kText, "Its kind, where kinds are compared apart"}}};
}

void add_runs(const DiffSide& side, std::string_view kind, Table& runs, Table& steps) {
  for (size_t number = 0; number < side.runs.size(); ++number) {
    const SteadyRun& run = side.runs[number];
    const RunListing& listing = side.contexts[number].run;
    const auto& inventory = side.contexts[number].facts.get<Inventory>();
    runs.rows.push_back({side.name, listing.name, listing.path,
                         text_or_null(name_of(inventory.framework())), inventory.participants(),
                         run.has_steps() ? run.steady().size() : 0, run.warm_up(),
                         text_or_null(kind)});
    for (size_t i = 0; run.has_steps() && i < run.all().size(); ++i) {
      const SteadyRun::Step& step = run.all()[i];
      steps.rows.push_back({side.name, step.number, step.duration_us(), i < run.warm_up(),
                            listing.name, text_or_null(kind)});
    }
  }
}

std::string describe(const DiffSide& side) {
  std::string text = run_heading(side.contexts.front()).text;
  if (const size_t warm_up = side.runs.front().warm_up(); warm_up > 0) {
    text += fmt::format(", {} left out as warm-up", warm_up);
  }
  if (side.runs.size() > 1) text += " · and " + count_of(std::ssize(side.runs) - 1, "more run");
  return text;
}

std::set<std::string> device_models(const Inventory& inventory) {
  std::set<std::string> models;
  for (const Inventory::File& file : inventory.files) {
    for (const Device& device : file.working) {
      if (!device.model.empty()) models.insert(device.model);
    }
  }
  return models;
}

std::vector<Warning> caveats(const DiffSide& before, const DiffSide& after) {
  std::vector<Warning> warnings;
  if (before.has_steps() != after.has_steps()) {
    warnings.push_back(
        {"steps-differ",
         fmt::format("{} has no steps, so its ops' times are of its whole span.",
                     (before.has_steps() ? after : before).contexts.front().run.path)});
  } else if (before.has_steps() &&
             before.runs.front().is_inferred() != after.runs.front().is_inferred()) {
    warnings.push_back({"steps-differ",
                        "Only one run marks its steps. The other's are inferred, and may begin "
                        "and end elsewhere."});
  }
  std::set<std::int64_t> missing;
  for (const DiffSide* side : {&before, &after}) {
    for (const Context& context : side->contexts) missing.insert(context.run.missing_ranks);
  }
  if (missing.size() > 1) {
    warnings.push_back({"ranks-differ", "Some of these runs lack ranks that others have."});
  }
  const std::set<std::string> first = device_models(before.inventory());
  const std::set<std::string> second = device_models(after.inventory());
  if (before.inventory().accelerator() != after.inventory().accelerator() ||
      (!first.empty() && !second.empty() && first != second)) {
    warnings.push_back({"devices-differ", "The two runs used different kinds of device."});
  }
  return warnings;
}

TableView ops_view(std::string title, std::string presence, std::vector<ViewColumn> figures,
                   size_t top) {
  figures.insert(figures.begin(), {{"name", "op"}, {"side", "side", kIfVaries}});
  return {std::move(title), "op_changes", std::move(figures), "presence", std::move(presence), top};
}

std::vector<Block> op_blocks(const Table& ops) {
  const size_t presence = ops.schema.index_of("presence");
  const auto count = [&](const Cell& wanted) {
    return std::ranges::count_if(ops.rows, [&](const Row& row) { return row[presence] == wanted; });
  };
  if (ops.rows.empty()) return {Paragraph{"No op ran in these steps, or passes the filters."}};
  return {ops_view("Largest changes by op, per step", "both",
                   {{"before_us", "before"},
                    {"after_us", "after"},
                    {"change_us", "change", kAlways, true},
                    {"change_share", "share", kIfRoom, true},
                    {"verdict", "verdict"}},
                   kChangesShown),
          ops_view("New ops", "new", {{"after_count", "count"}, {"after_us", "per step"}},
                   kArrivalsShown),
          ops_view("Ops that are gone", "gone",
                   {{"before_count", "count"}, {"before_us", "per step"}}, kArrivalsShown),
          Paragraph{fmt::format("{} in both runs, {} new, {} gone. --table op_changes lists them.",
                                count_of(count("both"), "op"), format_count(count("new")),
                                format_count(count("gone"))),
                    Paragraph::Style::kQuiet}};
}

Table model_changes_table(const LikeSteps& steps, const Noise& noise) {
  Table table{model_changes_schema()};
  for (const std::string_view type :
       {StepSamples::kPhase, StepSamples::kLayer, StepSamples::kLine}) {
    const Table changes =
        OpChanges::between(steps.before.runs, steps.after.runs, type, noise).table;
    for (size_t row = 0; row < changes.rows.size(); ++row) {
      Row& own = table.rows.emplace_back(Row{type.substr(1, type.size() - 2)});
      for (const Column& column : std::span(table.schema.columns).subspan(1))
        own.push_back(changes.at(row, column.name));
    }
  }
  return table;
}

Diff compare_steps(const LikeSteps& steps, const DiffOptions& options) {
  const OpChanges ops =
      OpChanges::between(steps.before.runs, steps.after.runs, options.by, options.noise);
  Diff diff{{.tables = {{diff_summary_schema()},
                        ops.table,
                        {compared_runs_schema()},
                        {step_times_schema()},
                        model_changes_table(steps, options.noise)}}};
  add_time_metrics(steps, options.noise, ops, diff);
  return diff;
}

// The kind that leads the diff: one that got worse, else one that changed, else the costliest.
auto weight_of(const LikeSteps& steps, const Diff& diff) {
  const EstimatedChange step = diff.metrics.at("step_us").value_or(EstimatedChange());
  const bool changed = step.verdict == Verdict::kWorse || step.verdict == Verdict::kBetter;
  const auto count = static_cast<double>(steps.before.runs.front().steady().size());
  return std::tuple(step.verdict == Verdict::kWorse, changed,
                    count * (changed ? std::abs(step.difference()) : step.before));
}

}  // namespace

DiffOptions DiffOptions::parse(const Options& given) {
  DiffOptions options{.by = *kDiffBy.in(given), .warm_up = *kWarmUp.in(given)};
  if (const std::optional<double> noise = kNoise.in(given)) options.noise = {*noise, 0, 0};
  return options;
}

const std::vector<OptionSpec>& diff_option_specs() {
  static const std::vector<OptionSpec> kSpecs{kDiffBy, kWarmUp, kNoise};
  return kSpecs;
}

std::vector<TableSchema> diff_schemas() {
  return {diff_summary_schema(), op_changes_schema(), compared_runs_schema(), step_times_schema(),
          model_changes_schema()};
}

std::vector<std::string> diff_metrics() {
  std::vector<std::string> metrics{"step_us", "device_us", "mean_step_us"};
  for (const Part part : kParts) metrics.push_back(column_of(part));
  for (const StepKind kind : {StepKind::kTrain, StepKind::kEval, StepKind::kPrefill,
                              StepKind::kDecode, StepKind::kMixed}) {
    metrics.push_back(fmt::format("{}_step_us", name_of(kind)));
  }
  metrics.emplace_back("peak_bytes");
  return metrics;
}

Needs diff_needs() { return needs<StepSamples, MemoryFacts>(); }

Diff present_diff(std::span<const Context> before, std::span<const Context> after,
                  const DiffOptions& options) {
  std::vector<Warning> warnings;
  const std::vector<LikeSteps> kinds = pair_steps(before, after, options, warnings);
  std::vector<Diff> diffs;
  size_t leading = 0;
  for (size_t i = 0; i < kinds.size(); ++i) {
    diffs.push_back(compare_steps(kinds[i], options));
    if (weight_of(kinds[i], diffs[i]) > weight_of(kinds[leading], diffs[leading])) leading = i;
  }
  const DiffSide& first = kinds[leading].before;
  const DiffSide& second = kinds[leading].after;
  Diff result = diffs[leading];
  for (size_t i = 0; i < kinds.size(); ++i) {
    const std::string_view kind = kinds[i].kind_name();
    for (const DiffSide* side : {&kinds[i].before, &kinds[i].after})
      add_runs(*side, kind, result.tables[2], result.tables[3]);
    const std::optional<EstimatedChange>& step = diffs[i].metrics.at("step_us");
    if (kinds.size() > 1 && step) add_kind_metric(kinds[i], *step, result);
  }
  // A memory snapshot's length is no time that anything took.
  const auto is_untimed = [](const DiffSide& side) {
    return !side.inventory().files.front().has_events;
  };
  if (is_untimed(first) || is_untimed(second)) {
    result.metrics.clear();
    for (const size_t table : {0, 1, 4}) result.tables[table].rows.clear();
  }
  add_peak(first, second, options.noise, result);
  if (result.metrics.empty())
    throw Error("these runs have neither timings nor a peak of memory in common.");
  result.warnings = caveats(first, second);
  std::ranges::move(warnings, std::back_inserter(result.warnings));

  result.layout = {
      Paragraph{fmt::format("Before: {}\nAfter: {}", describe(first), describe(second)),
                Paragraph::Style::kQuiet},
      Paragraph{format_cell(result.tables.front().at(0, "headline"), Unit::kText),
                Paragraph::Style::kStrong},
      TableView{.table = "summary",
                .columns = {{"label", "metric"},
                            {"before", "before"},
                            {"after", "after"},
                            {"change_share", "change", kAlways, true},
                            {"change_low_share", "at least", kIfRoom, true},
                            {"change_high_share", "at most", kIfRoom, true},
                            {"verdict", "verdict"}},
                .is_whole = true}};
  for (const std::string what : {"phase", "layer", "line"}) {
    result.layout.emplace_back(TableView{fmt::format("Largest changes by {}, per step", what),
                                         "model_changes",
                                         {{"name", what},
                                          {"before_us", "before"},
                                          {"after_us", "after"},
                                          {"change_us", "change", kAlways, true},
                                          {"verdict", "verdict"}},
                                         "what",
                                         what,
                                         kPartsShown});
  }
  std::ranges::move(op_blocks(result.tables[1]), std::back_inserter(result.layout));
  return result;
}

}  // namespace opscope
