#pragma once

#include <cstdint>

#include "derive/request_times.h"
#include "model/profile.h"

namespace opscope {

// Fills the profile's `steps`, and the step of each piece of device work.
// Steps lie within `recorded`, when all that the devices did is accounted for.
void derive_steps(Profile& profile, const RequestTimes& requests, Interval recorded,
                  std::int64_t first_step);

}  // namespace opscope
