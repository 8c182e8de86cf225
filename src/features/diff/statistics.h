#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

// Tells a change from noise, given one value a step from each run of two sides.
namespace opscope {

// With fewer, the spread of a run's steps is a guess.
constexpr std::size_t kLeastSteps = 3;
// Of both sides together, for whole runs to be the samples.
constexpr std::size_t kLeastRuns = 3;

// An interval that reaches further than this share from its estimate says nothing.
constexpr double kWidestUsefulMargin = 0.6;

// All are shares of the value before.
struct Noise {
  // No change within it gets a verdict: even a quiet machine drifts by this much.
  double allowance = 0.02;
  // One run a side cannot show how far whole runs differ, so these stand in. On a shared machine,
  // ops on the CPU vary most, as neighbours take their cores and caches.
  double between_runs = 0.12;
  double between_runs_on_cpu = 0.4;
};

// What one run a side does show of a time, as shares of its value before.
struct Workload {
  double on_cpu = 0;
  double counted_change = 0;  // What ops that ran more or less often would add, at their old pace.
};

// Each run's values, in the order of its steps. There is at least one run, and one value in each.
using Samples = std::vector<std::vector<double>>;

enum class Statistic : std::uint8_t { kMedian, kMean };
enum class Confidence : std::uint8_t { k95, k99 };
enum class Verdict : std::uint8_t { kBetter, kWorse, kSame, kUnsure };

std::string_view name_of(Verdict verdict);

// Less is better. Shares are of `before`, and unknown where that is zero.
struct EstimatedChange {
  double before = 0;
  double after = 0;
  // Half the width of the interval of the difference; unknown with too few steps.
  std::optional<double> margin;
  std::optional<double> counted;  // The difference that ops' counts imply. The interval holds it.
  Verdict verdict = Verdict::kUnsure;

  double difference() const { return after - before; }
  std::optional<double> share() const;
  std::optional<double> low_share() const;
  std::optional<double> high_share() const;
};

EstimatedChange compare_samples(const Samples& before, const Samples& after, Statistic statistic,
                                Confidence confidence, const Noise& noise, Workload workload = {});

// All that a comparison needs of one run's steps.
struct Stretches {
  double whole = 0;           // The statistic of all of them.
  std::vector<double> parts;  // The same of each of a few stretches.

  // The means of a value that is zero in each of `steps` but those listed, which are in order.
  static Stretches of_sparse(std::span<const std::pair<std::size_t, double>> values,
                             std::size_t steps);
};

EstimatedChange compare_stretches(std::span<const Stretches> before,
                                  std::span<const Stretches> after, Statistic statistic,
                                  Confidence confidence, const Noise& noise, Workload workload);

// For what a run has only one of, and what a busy machine does not change, such as its peak.
EstimatedChange compare_values(std::span<const double> before, std::span<const double> after,
                               const Noise& noise);

// How many steps at the start are clearly slower than the run's later half. At most half of them.
std::size_t count_warm_up(std::span<const double> durations);

}  // namespace opscope
