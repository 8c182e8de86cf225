#pragma once

#include "advice/advisor.h"

namespace opscope {

// `straggler`, and `exposed-communication` for the rest of the time in collectives.
Advisor communication_advisor();

}  // namespace opscope
