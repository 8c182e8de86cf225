#pragma once

#include <optional>

#include "model/profile.h"

// What a recording's beginning and end do to the work near them.
namespace opscope {

// Gives the op kEarlierWork to work that was queued before the recording began, and returns when
// the last of that ended.
Duration mark_earlier_work(Profile& profile);

// When the profiler stopped recording the GPU, if it did while the program went on. Also notes that
// in the profile.
std::optional<Duration> find_lost_records(Profile& profile);

}  // namespace opscope
