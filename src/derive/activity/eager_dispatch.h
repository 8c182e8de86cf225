#pragma once

#include "derive/selection/selection.h"

namespace opscope {

// A program that has its framework run each op on its own, where it could compile them as one.
struct EagerDispatch {
  std::int64_t count = 0;  // Zero unless it is the program's habit.
  IntervalSet overhead;    // The dispatches and the Python between them, without the ops.

  static EagerDispatch of(const Selection& selection);
};

}  // namespace opscope
