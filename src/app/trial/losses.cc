#include "app/trial/losses.h"

#include <algorithm>
#include <cmath>

namespace opscope::trial {
namespace {

constexpr double kSameLoss = 1e-5;
constexpr double kMostByRounding = 0.01;
constexpr double kMostInTheMean = 0.05;
// How far beyond the baseline's own spread, or beyond the error of a mean, is no chance.
constexpr double kSpreads = 3;

// As shares of the mean loss.
struct Difference {
  double at_a_step = 0;
  double in_the_mean = 0;  // Beyond what the scatter between the steps explains.
};

std::optional<Difference> difference_between(const std::map<std::int64_t, double>& first,
                                             const std::map<std::int64_t, double>& second) {
  double count = 0;
  double size = 0;
  double sum = 0;
  double absolute = 0;
  double squares = 0;
  for (const auto& [step, loss] : first) {
    const auto other = second.find(step);
    if (other == second.end() || !std::isfinite(loss)) continue;
    const double change = other->second - loss;
    if (!std::isfinite(change)) return Difference{INFINITY, INFINITY};
    count += 1;
    size += std::abs(loss);
    sum += change;
    absolute += std::abs(change);
    squares += change * change;
  }
  if (count == 0) return std::nullopt;
  if (absolute == 0) return Difference{};
  const double error = std::sqrt(std::max(squares - (sum * sum / count), 0.0));
  // Losses that explode scatter widely too, which must not excuse them.
  return Difference{absolute / size, (std::abs(sum) - std::min(kSpreads * error, size / 4)) / size};
}

// The largest, of each run against the first of the baseline.
std::optional<Difference> worst_of(const Losses& first, std::span<const Losses> others,
                                   size_t series) {
  std::optional<Difference> worst;
  for (const Losses& other : others) {
    const std::optional<Difference> each = difference_between(first[series], other[series]);
    if (!each) continue;
    const Difference before = worst.value_or(Difference{});
    worst = {std::max(before.at_a_step, each->at_a_step),
             std::max(before.in_the_mean, each->in_the_mean)};
  }
  return worst;
}

}  // namespace

LossChange compare_losses(std::span<const Losses> baseline, std::span<const Losses> changed,
                          bool keeps_draws) {
  using enum LossChange::Verdict;
  for (size_t series = 0; series < Losses().size() && !baseline.empty(); ++series) {
    const std::optional<Difference> found = worst_of(baseline.front(), changed, series);
    if (!found) continue;
    const std::optional<Difference> spread =
        worst_of(baseline.front(), baseline.subspan(1), series);
    const Difference usual = spread.value_or(Difference{});
    const bool diverges =
        !std::isfinite(found->at_a_step) ||
        (keeps_draws ? found->at_a_step > std::max(kMostByRounding, kSpreads * usual.at_a_step)
                     : found->in_the_mean > std::max(kMostInTheMean, kSpreads * usual.in_the_mean));
    const bool is_same = found->at_a_step <= std::max(kSameLoss, usual.at_a_step);
    return {diverges  ? kDiverges
            : is_same ? kSame
                      : kDiffers,
            std::isfinite(found->at_a_step) ? std::optional(found->at_a_step) : std::nullopt,
            spread ? std::optional(usual.at_a_step) : std::nullopt};
  }
  return {};
}

}  // namespace opscope::trial
