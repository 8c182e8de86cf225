#pragma once

#include <cstdint>
#include <vector>

#include "base/time.h"

namespace opscope {

// Spreads intervals, in any order, over lanes so that none overlap or touch on one.
// The lanes' ends are kept in a tree of minima: unsorted input can need a lane per interval.
class Lanes {
 public:
  // The first lane that ended before `interval` starts, or a new one.
  std::uint32_t place(Interval interval);

 private:
  void double_capacity();

  std::size_t capacity_ = 1;
  std::vector<Duration> earliest_end_ = std::vector<Duration>(2, Duration::min());
};

}  // namespace opscope
