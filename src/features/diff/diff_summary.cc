#include "features/diff/diff_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/memory/memory_facts.h"
#include "import/names/allocators.h"

namespace opscope {
namespace {

// A part of the step below this share of it, in both runs, is not worth a verdict.
constexpr double kNegligiblePart = 0.01;
constexpr double kNotableInput = 0.1;

constexpr std::string_view kOneHasNoSteps =
    "Unsure: only one of the runs has steps. `opscope steps` on the other says how to mark them.";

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

}  // namespace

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

void add_kind_metric(const LikeSteps& steps, const EstimatedChange& step, Diff& diff) {
  diff.kind_metrics.push_back(fmt::format("{}_step_us", steps.kind_name()));
  add_metric(diff, diff.kind_metrics.back(), median_label(steps), Unit::kMicroseconds, step);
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

}  // namespace opscope
