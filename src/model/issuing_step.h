#pragma once

#include <algorithm>
#include <vector>

#include "model/profile.h"

namespace opscope {

// The step that the host was issuing at `time`, or kNone.
inline std::uint32_t issuing_step(const std::vector<Step>& steps, Duration time) {
  const auto later = std::ranges::upper_bound(
      steps, time, {}, [](const Step& step) { return step.host_time.start; });
  if (later == steps.begin() || time > (later - 1)->host_time.end) return kNone;
  return static_cast<std::uint32_t>(later - steps.begin() - 1);
}

// The same as --steps has it: what happens just as a step ends is outside it.
inline std::uint32_t step_holding(const std::vector<Step>& steps, Duration time) {
  const std::uint32_t step = issuing_step(steps, time);
  return step != kNone && time == steps[step].host_time.end ? kNone : step;
}

}  // namespace opscope
