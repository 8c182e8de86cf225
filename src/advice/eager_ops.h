#pragma once

#include "advice/advisor.h"

namespace opscope {

Advisor eager_ops_advisor();

}  // namespace opscope
