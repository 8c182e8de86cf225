#pragma once

#include <cstdint>
#include <vector>

#include "base/interval_set.h"
#include "derive/selection/selection.h"

namespace opscope {

// Work of unknown origin that follows other work this closely was queued behind it.
constexpr Duration kBackToBack = std::chrono::microseconds(50);

// When each kind of thing was going on in one profile. Kinds overlap; a step's parts do not.
struct Activity {
  struct OnDevice {
    std::uint32_t device = 0;
    IntervalSet compute;
    IntervalSet communication;
    IntervalSet copy;
    IntervalSet busy;    // Any of those three.
    IntervalSet queued;  // Its next work is launched, and none runs.
    IntervalSet input;   // The device's own wait, as a TPU's infeed.
  };

  std::vector<OnDevice> devices;  // The selected ones that work.
  IntervalSet input;              // A consumer waits, and no op of the model runs.
  IntervalSet exchange;
  IntervalSet compile;
  IntervalSet loading;
  IntervalSet profiler;
  IntervalSet host;  // Anything that the framework does, the input pipeline aside.

  static Activity of(const Selection& selection);

  // The waits for input during which the devices had nothing to do either. One set per device.
  std::vector<IntervalSet> exposed_input() const;
  // A capture with no steps begins and ends anywhere, so only the span of its devices' work counts.
  Interval priced_time(const Profile& profile) const;
};

}  // namespace opscope
