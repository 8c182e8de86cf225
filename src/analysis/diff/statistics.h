#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

// Tells a change from noise, given one value a step from each of two runs.
namespace opscope {

// With fewer, the spread of a run's steps is a guess.
constexpr std::size_t kLeastSteps = 4;

enum class Statistic : std::uint8_t { kMedian, kMean };
enum class Confidence : std::uint8_t { k95, k99 };
enum class Verdict : std::uint8_t { kBetter, kWorse, kSame, kUnsure };

std::string_view name_of(Verdict verdict);

// Less is better. Shares are of `before`, and unknown where that is zero.
struct EstimatedChange {
  double before = 0;
  double after = 0;
  // Half the width of the confidence interval of the difference; unknown with too few steps.
  std::optional<double> margin;
  Verdict verdict = Verdict::kUnsure;

  double difference() const { return after - before; }
  std::optional<double> share() const;
  std::optional<double> low_share() const;
  std::optional<double> high_share() const;
};

// Values are in the order of their steps, at least one each.
// `noise` is the share by which two runs of one program may differ.
EstimatedChange compare_samples(std::span<const double> before, std::span<const double> after,
                                Statistic statistic, Confidence confidence, double noise);

// For what a run has only one of, such as its peak.
EstimatedChange compare_values(double before, double after, double noise);

// How many steps at the start are clearly slower than the run's later half. At most half of them.
std::size_t count_warm_up(std::span<const double> durations);

}  // namespace opscope
