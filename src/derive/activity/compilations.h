#pragma once

#include <string>
#include <vector>

#include "derive/selection/selection.h"

namespace opscope {

// Each time that a function was traced or compiled, in the whole profile. Frameworks mark only
// parts of that work, so each is widened to all that the call did before it could run.
struct Compilations {
  struct Entry {
    std::string function;
    bool is_trace = false;
    Interval time;
    TrackId track = kNone;
    bool ran_before = false;  // The function had been called already, so this is not its first.
  };

  std::vector<Entry> entries;  // In order, and never overlapping.
  IntervalSet time;

  static Compilations of(const Selection& selection);
};

}  // namespace opscope
