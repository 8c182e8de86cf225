#pragma once

#include "features/advisor.h"

namespace opscope {

Advisor out_of_memory_advisor();
Advisor near_limit_advisor();
Advisor fragmentation_advisor();
Advisor memory_growth_advisor();
Advisor allocator_rounding_advisor();
Advisor large_variable_advisor();
Advisor cpu_fallback_advisor();

}  // namespace opscope
