#pragma once

#include "features/advisor.h"

namespace opscope {

// layout-transposes, layout-break and layout-fails, from a profile.
Advisor layout_advisor();

}  // namespace opscope
