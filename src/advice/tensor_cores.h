#pragma once

#include "advice/advisor.h"

namespace opscope {

Advisor tensor_cores_advisor();

}  // namespace opscope
