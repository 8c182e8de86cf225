#pragma once

#include <optional>

#include "tune/measurement.h"

// What a measurement says. All of it points into that measurement.
namespace opscope::tune {

// For a convolution that is computed in one layout.
struct LayoutVerdict {
  const Trial* heuristic = nullptr;  // What the library runs unasked. It may be wrong, or untimed.
  const Trial* best = nullptr;       // The heuristic, unless another is clearly faster.
  std::int64_t candidates = 0;       // Those that ran.
  double tuning_us = 0;              // Listing them, setting each up and running each once.
  double untuned_us = 0;             // Listing them, and setting up the heuristic.

  // Both are nothing unless the heuristic ran and was right.
  std::optional<double> heuristic_us() const;
  std::optional<double> loss_us() const;  // Of a call, without tuning.
};

// The calls after which tuning has paid for itself. Nothing if it never does.
std::optional<std::int64_t> payback_calls(double cost_us, double gain_us);

LayoutVerdict judge_layout(const Measurement& measurement, Layout layout);

// A call, with the conversions that data in the `plain` layout needs.
Timing total_time(const Trial& trial, Layout plain);

// The fastest by that total. The data's own layout wins unless another is clearly faster.
const Trial* find_winner(const Measurement& measurement, Layout plain);

// One of the trials that a verdict rests on, if its times are too far apart to trust.
const Trial* find_unsteady(const Measurement& measurement);

}  // namespace opscope::tune
