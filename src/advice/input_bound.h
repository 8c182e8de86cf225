#pragma once

#include "advice/advisor.h"

namespace opscope {

Advisor input_bound_advisor();

}  // namespace opscope
