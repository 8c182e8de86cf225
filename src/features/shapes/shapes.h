#pragma once

#include "features/analysis.h"

namespace opscope {

// Plans padding for the sizes that the profile shows, unless the request has a "sizes" option: the
// caller then adds a plan for sizes of its own.
Analysis shapes_analysis();

// autotune-warm-up and shape-churn.
Advisor tuning_advisor();
// compile-warm-up, retracing and recompilation.
Advisor compiling_advisor();

}  // namespace opscope
