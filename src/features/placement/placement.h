#pragma once

#include "features/analysis.h"

namespace opscope {

Analysis placement_analysis();

Advisor large_variable_advisor();
Advisor cpu_fallback_advisor();

}  // namespace opscope
