#pragma once

#include <cstdint>

#include "model/profile.h"

namespace opscope {

// Makes unknown each size, rate and step number that no machine gives, so that nothing after the
// readers has to guard its arithmetic. Returns how many there were. Each time is bounded as it is
// read, by kTimeLimit; here only the sum of all streams' work is.
std::int64_t forget_impossible_values(Profile& profile);

}  // namespace opscope
