#pragma once

#include "features/advisor.h"

namespace opscope {

// Findings about the recording itself, which put every other figure in doubt.
Advisor no_gpu_events_advisor();
Advisor events_dropped_advisor();

}  // namespace opscope
