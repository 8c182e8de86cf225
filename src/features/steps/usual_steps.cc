#include "features/steps/usual_steps.h"

#include <algorithm>

#include "base/median.h"

namespace opscope {

void UsualLengths::add(StepKind kind, const std::vector<StepSize>& sizes) {
  std::vector<WideDuration> lengths;
  std::vector<std::int64_t> tokens;
  for (const StepSize& size : sizes) {
    lengths.push_back(size.length);
    tokens.push_back(std::max<std::int64_t>(size.tokens.value_or(1), 1));
  }
  medians_[kind] = {kind, lower_median_of(std::move(tokens)), median_of(std::move(lengths))};
}

WideDuration UsualLengths::expected(const StepSize& step) const {
  const StepSize& usual = medians_.at(peers_of(step.kind));
  const std::int64_t tokens = usual.tokens.value_or(1);
  return usual.length * std::max(step.tokens.value_or(1), tokens) / tokens;
}

std::pair<size_t, size_t> without_odd_ends(std::span<const StepCost> steps) {
  if (steps.size() < 2) return {0, steps.size()};
  const WideDuration shortest = std::ranges::min(steps, {}, &StepCost::length).length;
  const WideDuration others =
      steps.size() == 2
          ? std::ranges::min(steps, {}, &StepCost::cost).cost
          : std::ranges::max(steps.subspan(1, steps.size() - 2), {}, &StepCost::cost).cost;
  const auto is_odd = [&](const StepCost& step) {
    // Of two, either may be the usual one, so the odd one must be the longer for it.
    return step.cost > 2 * others &&
           (steps.size() > 2 || 2 * (step.length - shortest) > step.cost - others);
  };
  return {is_odd(steps.front()) ? 1 : 0, steps.size() - (is_odd(steps.back()) ? 1 : 0)};
}

}  // namespace opscope
