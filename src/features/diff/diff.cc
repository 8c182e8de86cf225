#include "features/diff/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "features/diff/diff_sides.h"
#include "features/diff/op_changes.h"
#include "features/diff/steady_run.h"
#include "features/memory/memory_facts.h"
#include "import/names/allocators.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

// Few enough for one screen, or one comment on a pull request.
constexpr size_t kChangesShown = 10;
constexpr size_t kArrivalsShown = 5;
constexpr size_t kPartsShown = 3;

// A part of the step below this share of it, in both runs, is not worth a verdict.
constexpr double kNegligiblePart = 0.01;
constexpr double kNotableInput = 0.1;

constexpr std::string_view kOneHasNoSteps =
    "Unsure: only one of the runs has steps. `opscope steps` on the other says how to mark them.";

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

TableSchema diff_summary_schema() {
  return {"summary",
          "The change in each headline figure",
          {{"metric", Unit::kText,
            "step_us, mean_step_us, device_us, a step's part, a kind's step such as "
            "decode_step_us, or peak_bytes"},
           {"before", Unit::kVaries, "Its value before, as a mean over that side's runs"},
           {"after", Unit::kVaries, "Its value after"},
           {"change_share", Unit::kShare, "The difference as a share of before"},
           {"change_low_share", Unit::kShare, "The lower end of that share's interval"},
           {"change_high_share", Unit::kShare, "Its upper end"},
           {"verdict", Unit::kText, "better, worse, same or unsure"},
           {"unit", Unit::kText, "us or bytes"},
           {"label", Unit::kText, "The metric in words"},
           {"headline", Unit::kText, "For step_us, the verdict in words"}}};
}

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

Cell cell_of(double number, Unit unit) {
  return unit == Unit::kBytes && number < 0x1p63 ? Cell(std::llround(number)) : Cell(number);
}

void add_metric(Diff& diff, std::string_view metric, std::string_view label, Unit unit,
                const EstimatedChange& change, const Cell& headline = {}) {
  diff.metrics.emplace(metric, change);
  diff.tables.front().rows.push_back({metric, cell_of(change.before, unit),
                                      cell_of(change.after, unit), change.share(),
                                      change.low_share(), change.high_share(),
                                      name_of(change.verdict), name_of(unit), label, headline});
}

// For a figure that only one side has.
void add_lone_metric(Diff& diff, std::string_view metric, std::string_view label, Unit unit,
                     const Cell& before, const Cell& after, const Cell& headline = {}) {
  diff.metrics.emplace(metric, std::nullopt);
  diff.tables.front().rows.push_back({metric,
                                      before,
                                      after,
                                      {},
                                      {},
                                      {},
                                      name_of(Verdict::kUnsure),
                                      name_of(unit),
                                      label,
                                      headline});
}

std::string median_label(const LikeSteps& steps) {
  return fmt::format("Median {}{}step", steps.kind_name(), steps.kind ? " " : "");
}

// A server's capture often holds only one or two prefills, and yet a gross change is no noise.
void judge_rare_kind(const LikeSteps& steps, EstimatedChange& change) {
  if (!steps.kind || change.margin ||
      std::max(change.before, change.after) <=
          (1 + kWidestUsefulMargin) * std::min(change.before, change.after))
    return;
  change.margin = kWidestUsefulMargin * std::min(change.before, change.after);
  change.verdict = change.difference() > 0 ? Verdict::kWorse : Verdict::kBetter;
}

std::string headline(const EstimatedChange& step, const LikeSteps& steps, const Noise& noise) {
  const DiffSide& before = steps.before;
  const DiffSide& after = steps.after;
  const auto percent = [](std::optional<double> share) {
    return format_change(share, Unit::kShare);
  };
  const std::string figures =
      fmt::format("{} went from {} to {}",
                  before.has_steps() ? "the " + to_lower(median_label(steps)) : "the whole span",
                  format_microseconds(step.before), format_microseconds(step.after));
  if (!step.margin) {
    return fmt::format(
        "Unsure: {} ({}), but it takes {} steps in each run, or several runs, to tell that from "
        "noise.",
        figures, percent(step.share()), kLeastSteps);
  }
  constexpr std::array kOpenings{"Faster", "Slower", "No change beyond noise", "Unsure"};
  const std::string verdict = fmt::format(
      "{}: {} ({}; between {} and {}", kOpenings[static_cast<size_t>(step.verdict)], figures,
      percent(step.share()), percent(step.low_share()), percent(step.high_share()));
  if (before.runs.size() + after.runs.size() >= kLeastRuns) {
    return fmt::format("{} with 95% confidence, from {} before and {} after).{}", verdict,
                       count_of(std::ssize(before.runs), "run"), after.runs.size(),
                       step.verdict == Verdict::kUnsure ? " More runs would narrow that." : "");
  }
  return fmt::format(
      "{}). One run a side cannot show how far whole runs differ, so {}. `opscope record --repeat "
      "5` measures it.",
      verdict, noise.between_runs > 0 ? "this allows for a shared machine" : "this trusts --noise");
}

void add_time_metrics(const LikeSteps& steps, const Noise& noise, const OpChanges& ops,
                      Diff& diff) {
  const DiffSide& before = steps.before;
  const DiffSide& after = steps.after;
  const auto whole = [](const Parts& parts) { return parts.total(); };
  const auto sum = [&](auto time_of) {
    const std::vector<double> times = before.runs.front().series(time_of);
    return std::accumulate(times.begin(), times.end(), 0.0);
  };
  const double total_us = sum(whole);
  const double input_us = sum([](const Parts& parts) { return parts[Part::kInput]; });
  const double host_us = sum([](const Parts& parts) { return parts[Part::kHost]; });
  const double step_us = total_us / static_cast<double>(before.runs.front().steady().size());
  const Side leading = before.inventory().accelerator().empty() ? Side::kHost : Side::kDevice;
  // A pipeline's ops then lie among the model's, and how often they run says nothing of the step.
  const bool waits_for_input = leading == Side::kHost && input_us > kNotableInput * total_us;
  // Beside an accelerator, the host's ops only launch work.
  const double computes = leading == Side::kHost ? 1 : 0;
  const Workload of_step{
      .on_cpu = computes * host_us / std::max(total_us, 1e-9),
      .counted_change = waits_for_input ? 0 : ops.counted_share(leading, step_us)};
  const auto compare = [&](Statistic statistic, auto time_of, Workload workload) {
    return compare_samples(before.samples(time_of), after.samples(time_of), statistic,
                           Confidence::k95, noise, workload);
  };
  const auto add = [&](std::string_view metric, std::string_view label,
                       const EstimatedChange& change) {
    add_metric(diff, metric, label, Unit::kMicroseconds, change);
  };
  const bool has_steps = before.has_steps();
  EstimatedChange step = compare(Statistic::kMedian, whole, of_step);
  judge_rare_kind(steps, step);
  if (has_steps != after.has_steps()) {
    add_lone_metric(diff, "step_us", "Median step", Unit::kMicroseconds,
                    has_steps ? step.before : Cell(), has_steps ? Cell() : step.after,
                    kOneHasNoSteps);
    return;
  }
  add_metric(diff, "step_us", has_steps ? median_label(steps) : "Whole span", Unit::kMicroseconds,
             step, headline(step, steps, noise));
  if (!before.inventory().accelerator().empty() && !after.inventory().accelerator().empty()) {
    add("device_us", has_steps ? "Median device work" : "Device work",
        compare(Statistic::kMedian, [](const Parts& parts) { return parts.device_work(); },
                {0, of_step.counted_change}));
  }
  const EstimatedChange mean = compare(Statistic::kMean, whole, of_step);
  if (has_steps) add("mean_step_us", "Mean step", mean);
  for (const Part part : kParts) {
    const bool leads = part == (leading == Side::kHost ? Part::kHost : Part::kDeviceCompute);
    EstimatedChange change =
        compare(Statistic::kMean, [&](const Parts& parts) { return parts[part]; },
                {part == Part::kHost ? computes : 0, leads ? of_step.counted_change : 0});
    if (change.before == 0 && change.after == 0) continue;
    if (change.margin && change.before < kNegligiblePart * mean.before &&
        change.after < kNegligiblePart * mean.after) {
      change.verdict = Verdict::kSame;
    }
    add(column_of(part), "· " + label_of(part, "Device"), change);
  }
}

// For each run that has one, of the fullest allocator of that kind on any host or rank.
std::vector<double> peaks_of(const DiffSide& side, bool on_accelerator) {
  std::vector<double> peaks;
  for (const Context& context : side.contexts) {
    std::optional<std::int64_t> highest;
    for (const auto& [key, facts] : context.facts.get<MemoryFacts>().allocators) {
      if (is_device_allocator(key.name) != on_accelerator) continue;
      highest = std::max(highest.value_or(0), facts.peak.bytes);
    }
    if (highest) peaks.push_back(static_cast<double>(*highest));
  }
  return peaks;
}

bool has_lower_bound(const DiffSide& side, bool on_accelerator) {
  return std::ranges::any_of(side.contexts, [&](const Context& context) {
    return std::ranges::any_of(context.facts.get<MemoryFacts>().allocators, [&](const auto& each) {
      return is_device_allocator(each.first.name) == on_accelerator && each.second.is_lower_bound;
    });
  });
}

void add_peak(const DiffSide& before, const DiffSide& after, const Noise& noise, Diff& diff) {
  const bool on_accelerator = !peaks_of(before, true).empty() || !peaks_of(after, true).empty();
  const std::vector<double> from = peaks_of(before, on_accelerator);
  const std::vector<double> to = peaks_of(after, on_accelerator);
  if (from.empty() && to.empty()) return;
  const std::string label =
      fmt::format("Peak {} memory{}", on_accelerator ? "device" : "host",
                  has_lower_bound(before, on_accelerator) || has_lower_bound(after, on_accelerator)
                      ? ", at least"
                      : "");
  // Counted from different beginnings, two peaks say nothing of each other.
  if (!from.empty() && !to.empty() &&
      has_lower_bound(before, on_accelerator) == has_lower_bound(after, on_accelerator)) {
    const EstimatedChange change = compare_values(from, to, noise);
    add_metric(diff, "peak_bytes", label, Unit::kBytes, change,
               diff.metrics.empty()
                   ? Cell(fmt::format("{} goes from {} to {}.", label, format_bytes(change.before),
                                      format_bytes(change.after)))
                   : Cell());
    return;
  }
  const auto first = [](const std::vector<double>& peaks) {
    return peaks.empty() ? Cell() : cell_of(peaks.front(), Unit::kBytes);
  };
  add_lone_metric(diff, "peak_bytes", label, Unit::kBytes, first(from), first(to));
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
    if (kinds.size() == 1 || !step) continue;
    result.kind_metrics.push_back(fmt::format("{}_step_us", kind));
    add_metric(result, result.kind_metrics.back(), median_label(kinds[i]), Unit::kMicroseconds,
               *step);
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
