#pragma once

#include "features/analysis.h"

namespace opscope {

// The headline tables. The registry adds every analysis's findings to them.
Analysis report_analysis();

Advisor unsteady_steps_advisor();

}  // namespace opscope
