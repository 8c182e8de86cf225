#include "features/diff/statistics.h"

#include <algorithm>
#include <array>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/median.h"

namespace opscope {
namespace {

// Neighbouring steps drift together, so a thousand steps are not a thousand independent draws.
// A long run counts as this many stretches instead, and their spread gives the error.
constexpr size_t kMostBatches = 10;

// Price and Bonett's error of a median: of n sorted values, the two that lie `trim` in from the
// ends are 2z standard errors apart, where z is the normal score of their binomial coverage.
struct MedianSpread {
  size_t trim;
  double z;
};
constexpr std::array<MedianSpread, kMostBatches - kLeastSteps + 1> kMedianSpreads{{{0, 1.150},
                                                                                   {0, 1.534},
                                                                                   {0, 1.863},
                                                                                   {0, 2.154},
                                                                                   {0, 2.418},
                                                                                   {1, 1.810},
                                                                                   {1, 2.064},
                                                                                   {1, 2.299}}};

// "Same" needs an estimate this near to zero, and an interval that says something.
constexpr double kSameShare = 0.05;

// A warm-up step stands out from the later ones by this share, and by three standard deviations,
// which are this many median absolute deviations.
constexpr double kWarmUpShare = 0.1;
constexpr double kWarmUpDeviations = 3 * 1.4826;

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double statistic_of(std::span<const double> values, Statistic statistic) {
  return statistic == Statistic::kMedian ? median_of<double>({values.begin(), values.end()})
                                         : mean_of(values);
}

double squared_deviations(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares;
}

struct Uncertainty {
  double variance = 0;
  double freedom = 0;
};

// Calls `visit(first, end)` for the steps of each.
template <class Visit>
void for_each_stretch(size_t steps, Visit visit) {
  const size_t count = std::min(steps, kMostBatches);
  for (size_t i = 0; i < count; ++i) visit(i * steps / count, (i + 1) * steps / count);
}

std::vector<Stretches> stretches_of(const Samples& runs, Statistic statistic) {
  std::vector<Stretches> all;
  for (const std::span<const double> values : runs) {
    Stretches& run = all.emplace_back(Stretches{statistic_of(values, statistic)});
    for_each_stretch(values.size(), [&](size_t first, size_t end) {
      run.parts.push_back(statistic_of(values.subspan(first, end - first), statistic));
    });
  }
  return all;
}

Uncertainty uncertainty_of(std::vector<double> batches, Statistic statistic) {
  const size_t count = batches.size();
  const auto freedom = static_cast<double>(count - 1);
  if (statistic == Statistic::kMedian) {
    std::ranges::sort(batches);
    const auto [trim, z] = kMedianSpreads[count - kLeastSteps];
    return {std::pow((batches[count - 1 - trim] - batches[trim]) / (2 * z), 2), freedom};
  }
  return {squared_deviations(batches) / freedom / static_cast<double>(count), freedom};
}

// Welch's, which lets two runs differ in length and in spread.
Uncertainty of_difference(Uncertainty a, Uncertainty b) {
  const double variance = a.variance + b.variance;
  if (variance == 0) return {0, 1};
  return {variance, 1 / ((std::pow(a.variance / variance, 2) / a.freedom) +
                         (std::pow(b.variance / variance, 2) / b.freedom))};
}

// The sides' spreads are pooled, as a few runs tell little of each, and one run nothing.
Uncertainty between_runs(std::span<const double> before, std::span<const double> after) {
  const auto first = static_cast<double>(before.size());
  const auto second = static_cast<double>(after.size());
  const double freedom = first + second - 2;
  const double variance = (squared_deviations(before) + squared_deviations(after)) / freedom;
  return {variance * ((1 / first) + (1 / second)), freedom};
}

double margin_of(Uncertainty uncertainty, Confidence confidence) {
  const double tail = confidence == Confidence::k95 ? 0.025 : 0.005;
  // Long doubles would take ten times as long, for each of many thousands of ops.
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::students_t_distribution<double, InDoubles> spread(uncertainty.freedom);
  return quantile(spread, 1 - tail) * std::sqrt(uncertainty.variance);
}

std::vector<double> one_for_each_run(std::span<const Stretches> runs) {
  std::vector<double> values;
  for (const Stretches& run : runs) values.push_back(run.whole);
  return values;
}

Verdict judge(const EstimatedChange& change, double margin, double noise) {
  const double size = std::abs(change.difference());
  if (size - margin > noise * change.before) {
    return change.difference() > 0 ? Verdict::kWorse : Verdict::kBetter;
  }
  const bool is_small = size <= std::max(noise, kSameShare) * change.before;
  return is_small && margin <= kWidestUsefulMargin * change.before ? Verdict::kSame
                                                                   : Verdict::kUnsure;
}

double assumed_noise(const EstimatedChange& change, const Noise& noise, Workload workload) {
  const double most =
      change.before * std::lerp(noise.between_runs, noise.between_runs_on_cpu, workload.on_cpu);
  if (!change.counted) return most;
  // No neighbour changes how often an op runs, so only what goes beyond that is in doubt.
  return std::min(most, std::max(std::abs(change.difference()) - std::abs(*change.counted), 0.0));
}

std::optional<double> share_of(double difference, double before) {
  if (before <= 0) return std::nullopt;
  return std::max(difference / before, -1.0);
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames{"better", "worse", "same", "unsure"};
  return kNames[static_cast<size_t>(verdict)];
}

std::optional<double> EstimatedChange::share() const { return share_of(difference(), before); }

std::optional<double> EstimatedChange::low_share() const {
  return margin ? share_of(std::min(difference() - *margin, counted.value_or(INFINITY)), before)
                : std::nullopt;
}

std::optional<double> EstimatedChange::high_share() const {
  return margin ? share_of(std::max(difference() + *margin, counted.value_or(-INFINITY)), before)
                : std::nullopt;
}

EstimatedChange compare_samples(const Samples& before, const Samples& after, Statistic statistic,
                                Confidence confidence, const Noise& noise, Workload workload) {
  return compare_stretches(stretches_of(before, statistic), stretches_of(after, statistic),
                           statistic, confidence, noise, workload);
}

Stretches Stretches::of_sparse(std::span<const std::pair<size_t, double>> values, size_t steps) {
  Stretches run;
  auto value = values.begin();
  for_each_stretch(steps, [&](size_t first, size_t end) {
    double sum = 0;
    for (; value != values.end() && value->first < end; ++value) {
      sum += value->second;
      run.whole += value->second;
    }
    run.parts.push_back(sum / static_cast<double>(end - first));
  });
  run.whole /= static_cast<double>(steps);
  return run;
}

EstimatedChange compare_stretches(std::span<const Stretches> before,
                                  std::span<const Stretches> after, Statistic statistic,
                                  Confidence confidence, const Noise& noise, Workload workload) {
  const std::vector<double> first = one_for_each_run(before);
  const std::vector<double> second = one_for_each_run(after);
  EstimatedChange change{.before = mean_of(first), .after = mean_of(second)};
  if (first.size() + second.size() >= kLeastRuns) {
    change.margin = margin_of(between_runs(first, second), confidence);
  } else if (std::min(before[0].parts.size(), after[0].parts.size()) >= kLeastSteps) {
    const Uncertainty between_steps = of_difference(uncertainty_of(before[0].parts, statistic),
                                                    uncertainty_of(after[0].parts, statistic));
    if (std::abs(workload.counted_change) > kSameShare &&
        workload.counted_change * change.difference() > 0) {
      change.counted = workload.counted_change * change.before;
    }
    change.margin =
        std::hypot(margin_of(between_steps, confidence), assumed_noise(change, noise, workload));
  }
  if (change.margin) change.verdict = judge(change, *change.margin, noise.allowance);
  return change;
}

EstimatedChange compare_values(std::span<const double> before, std::span<const double> after,
                               const Noise& noise) {
  EstimatedChange change{.before = mean_of(before), .after = mean_of(after)};
  if (before.size() + after.size() >= kLeastRuns) {
    change.margin = margin_of(between_runs(before, after), Confidence::k95);
  }
  change.verdict = judge(change, change.margin.value_or(0), noise.allowance);
  return change;
}

size_t count_warm_up(std::span<const double> durations) {
  const size_t half = durations.size() / 2;
  if (half == 0) return 0;
  const std::span<const double> later = durations.subspan(half);
  const double typical = statistic_of(later, Statistic::kMedian);
  std::vector<double> deviations;
  for (const double duration : later) deviations.push_back(std::abs(duration - typical));
  const double limit =
      typical + std::max(kWarmUpShare * typical, kWarmUpDeviations * median_of(deviations));
  size_t count = 0;
  while (count < half && durations[count] > limit) ++count;
  return count;
}

}  // namespace opscope
