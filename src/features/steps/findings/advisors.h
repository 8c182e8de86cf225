#pragma once

#include "features/advisor.h"

namespace opscope {

Advisor input_bound_advisor();
Advisor eager_ops_advisor();
// `straggler`, and `exposed-communication` for the rest of the time in collectives.
Advisor communication_advisor();
Advisor slow_copies_advisor();
Advisor host_sync_advisor();
// The host does not keep the device busy: all through the step, or in a few long gaps.
Advisor launch_bound_advisor();
Advisor device_idle_advisor();
Advisor tensor_cores_advisor();
Advisor unsteady_steps_advisor();

}  // namespace opscope
