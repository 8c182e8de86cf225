#pragma once

#include <cstdint>

#include "model/profile.h"

namespace opscope {

// Fills every derived field. Steps that have no number of their own count from `first_step`.
void derive(Profile& profile, std::int64_t first_step = 0);

}  // namespace opscope
