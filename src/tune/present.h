#pragma once

#include <vector>

#include "result/result.h"
#include "tune/tuner.h"
#include "tune/workload.h"

namespace opscope::tune {

// The tables, what to say of them, and a warning for each kind of thing that went wrong.
// Throws if no convolution has a winner.
Result present_tuning(const std::vector<Layer>& layers, const Tuning& tuning);

}  // namespace opscope::tune
