#pragma once

#include "features/advisor.h"

namespace opscope {

// autotune-warm-up and shape-churn.
Advisor tuning_advisor();
// compile-warm-up, retracing and recompilation.
Advisor compiling_advisor();

}  // namespace opscope
