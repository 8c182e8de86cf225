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

// For each step, the threads on which an event starts while the host issues it. A program may start
// a thread in every step, so no step can afford to look at them all.
inline std::vector<std::vector<TrackId>> threads_by_step(const std::vector<Track>& tracks,
                                                         const std::vector<Step>& steps) {
  std::vector<std::vector<TrackId>> threads(steps.size());
  for (TrackId id = 0; id < tracks.size(); ++id) {
    const Track& track = tracks[id];
    for (auto step = steps.begin(); track.on_host() && step != steps.end();) {
      const auto next = std::ranges::lower_bound(track.start, step->host_time.start);
      if (next == track.start.end()) break;
      if (*next < step->host_time.end) threads[step - steps.begin()].push_back(id);
      step = std::partition_point(step + 1, steps.end(),
                                  [&](const Step& each) { return each.host_time.end <= *next; });
    }
  }
  return threads;
}

}  // namespace opscope
