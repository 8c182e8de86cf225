#pragma once

#include <algorithm>
#include <vector>

#include "profile/profile.h"

namespace opscope {

// The step that the host was issuing at `time`, or kNone.
inline std::uint32_t issuing_step(const std::vector<Step>& steps, Duration time) {
  const auto later = std::ranges::upper_bound(
      steps, time, {}, [](const Step& step) { return step.host_time.start; });
  if (later == steps.begin() || time > (later - 1)->host_time.end) return kNone;
  return static_cast<std::uint32_t>(later - steps.begin() - 1);
}

}  // namespace opscope
