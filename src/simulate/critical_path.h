#pragma once

#include <vector>

#include "derive/selection/selection.h"

namespace opscope {

struct PathSpan {
  Interval time;
  EventRef event;  // None for a device's delay before its next work, or for untraced host time.
  bool on_device = false;
};

// The chain of work that each selected step had to wait for, in time order. Its spans fill the
// steps exactly.
std::vector<PathSpan> critical_path(const Selection& selection);

}  // namespace opscope
