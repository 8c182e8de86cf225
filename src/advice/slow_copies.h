#pragma once

#include "advice/advisor.h"

namespace opscope {

Advisor slow_copies_advisor();

}  // namespace opscope
