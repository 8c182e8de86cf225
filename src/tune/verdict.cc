#include "tune/verdict.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace opscope::tune {
namespace {

// The same code differs by this much from one process to the next, through alignment and clocks.
constexpr double kSmallestGain = 0.03;

// A median this uncertain cannot tell candidates apart that differ by a fifth.
constexpr double kUnsteadyRange = 0.2;

bool is_right(const Trial* trial) { return trial != nullptr && trial->status == Status::kOk; }

bool is_clearly_faster(const Timing& challenger, const Timing& holder) {
  return challenger.high_us < holder.low_us &&
         challenger.median_us < holder.median_us * (1 - kSmallestGain);
}

// The fastest of many equals is faster than any given one, so noise alone would always show a gain.
const Trial* best_of(const std::vector<const Trial*>& trials, const Trial* holder,
                     const auto& time_of) {
  const bool holds = is_right(holder);
  const Trial* best = holds ? holder : nullptr;
  for (const Trial* trial : trials) {
    if (!is_right(trial) || (holds && !is_clearly_faster(time_of(*trial), time_of(*holder))))
      continue;
    if (best == nullptr || time_of(*trial).median_us < time_of(*best).median_us) best = trial;
  }
  return best;
}

}  // namespace

std::optional<double> LayoutVerdict::loss_us() const {
  if (!is_right(heuristic)) return std::nullopt;
  return heuristic->run.median_us - best->run.median_us;
}

std::optional<double> LayoutVerdict::heuristic_us() const {
  if (!is_right(heuristic)) return std::nullopt;
  return heuristic->run.median_us;
}

std::optional<std::int64_t> payback_calls(double cost_us, double gain_us) {
  constexpr double kMostCalls = 1e18;
  if (gain_us <= 0) return std::nullopt;
  return static_cast<std::int64_t>(std::min(std::ceil(cost_us / gain_us), kMostCalls));
}

LayoutVerdict judge_layout(const Measurement& measurement, Layout layout) {
  LayoutVerdict verdict;
  verdict.tuning_us = verdict.untuned_us = measurement.listing_us[ordinal(layout)];
  std::vector<const Trial*> trials;
  for (const Trial& trial : measurement.trials) {
    if (trial.layout != layout) continue;
    trials.push_back(&trial);
    verdict.tuning_us += trial.setup_us + trial.first_run_us;
    verdict.candidates += trial.was_timed() ? 1 : 0;
    if (verdict.heuristic != nullptr) continue;
    verdict.untuned_us += trial.setup_us;
    const bool failed_to_set_up = trial.status == Status::kFailed && trial.setup_us == 0;
    if (trial.status != Status::kUnsupported && !failed_to_set_up) verdict.heuristic = &trial;
  }
  verdict.best = best_of(trials, verdict.heuristic, [](const Trial& trial) { return trial.run; });
  return verdict;
}

const Trial* find_unsteady(const Measurement& measurement) {
  for (const Layout layout : kLayouts) {
    const LayoutVerdict verdict = judge_layout(measurement, layout);
    for (const Trial* trial : {verdict.heuristic, verdict.best}) {
      if (trial == nullptr) continue;
      const Timing& run = trial->run;
      if (run.high_us - run.low_us > run.median_us * kUnsteadyRange) return trial;
    }
  }
  return nullptr;
}

Timing total_time(const Trial& trial, Layout plain) {
  const Timing& conversion = trial.conversion[ordinal(plain)];
  return {trial.run.median_us + conversion.median_us, trial.run.low_us + conversion.low_us,
          trial.run.high_us + conversion.high_us, trial.run.repeats};
}

const Trial* find_winner(const Measurement& measurement, Layout plain) {
  std::vector<const Trial*> others;
  for (const Trial& trial : measurement.trials) {
    if (trial.layout != plain) others.push_back(&trial);
  }
  return best_of(others, judge_layout(measurement, plain).best,
                 [&](const Trial& trial) { return total_time(trial, plain); });
}

}  // namespace opscope::tune
