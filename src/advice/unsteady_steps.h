#pragma once

#include "advice/advisor.h"

namespace opscope {

Advisor unsteady_steps_advisor();

}  // namespace opscope
