#pragma once

#include <vector>

#include "model/profile.h"

namespace opscope {

// Shortens events that cannot have lasted as long as the file says, and returns what to warn of.
// The tracks must be sorted.
std::vector<Warning> repair_durations(Profile& profile);

}  // namespace opscope
