#pragma once

#include "advice/advisor.h"

namespace opscope {

// The host does not keep the device busy: all through the step, or in a few long gaps.
Advisor launch_bound_advisor();
Advisor device_idle_advisor();

}  // namespace opscope
