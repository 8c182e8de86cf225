#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>

namespace opscope::trial {

// What a run computed, by step: what it differentiated, the scalar that a step returned, and the
// size of a step's output. The first that two runs share is compared.
using Losses = std::array<std::map<std::int64_t, double>, 3>;

struct LossChange {
  enum class Verdict : std::uint8_t { kNotSeen, kSame, kDiffers, kDiverges };

  Verdict verdict = Verdict::kNotSeen;
  // Mean differences at the same step, as shares of the loss.
  std::optional<double> share;
  std::optional<double> baseline_share;  // Between runs with no change.
};

// If a change `keeps_draws`, each step sees the same data and random numbers, and must agree.
// Otherwise only the mean over the steps must.
LossChange compare_losses(std::span<const Losses> baseline, std::span<const Losses> changed,
                          bool keeps_draws);

}  // namespace opscope::trial
