#pragma once

#include <string_view>
#include <vector>

#include "derive/selection/selection.h"

namespace opscope {

// The host's time in no op, by the program's own line: from `record`'s samples, or traced stacks.
struct PythonTime {
  struct Site {
    std::string_view source;
    std::string_view function;
    std::string_view callee;
    PythonCause cause = PythonCause::kCode;
  };

  struct Piece {
    Interval time;
    TrackId track = kNone;
    std::uint32_t site = 0;
    // It is more than the overhead that a framework, or its profiler, has between any two ops.
    bool stands_out = false;
  };

  std::vector<Site> sites;
  std::vector<Piece> pieces;  // In start order.

  static PythonTime of(const Selection& selection);
};

// The line that was sampled during `time`, or zero.
StringId sampled_line(const Profile& profile, Interval time);

}  // namespace opscope
