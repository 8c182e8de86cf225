#pragma once

#include <string_view>
#include <vector>

#include "derive/selection/selection.h"

namespace opscope {

// The executions of an op in which the framework timed candidate algorithms for a new shape.
// They are found in the whole profile, whatever --steps says.
struct Tuning {
  // One run of one algorithm.
  struct Trial {
    std::string_view algorithm;  // Empty when its kernels' names are not known ones.
    StringId kernel = 0;         // Its longest.
    std::int64_t kernels = 0;
    Duration time{};
    bool is_filter_gradient = false;
  };

  struct Episode {
    EventRef first_work;
    OpId op = kNone;
    StringId shapes = 0;
    Interval time;
    std::int64_t kernels = 0;
    bool has_markers = false;
    // Both are empty where the profile has no kernel names.
    std::vector<Trial> candidates;
    Trial winner;       // Its run for real, which follows the candidates.
    Duration steady{};  // What the op takes once tuned.

    Interval lost() const { return {time.start, time.end - steady}; }
  };

  std::vector<Episode> episodes;  // In start order.
  IntervalSet lost;               // On any device.

  static Tuning of(const Selection& selection);

  // Whether work or a wait that starts then is part of the tuning, and of no other cost.
  bool covers(Duration time) const { return !lost.overlapping({time, time + Duration(1)}).empty(); }
};

}  // namespace opscope
