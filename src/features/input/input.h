#pragma once

#include "features/analysis.h"

namespace opscope {

Analysis input_analysis();

Advisor input_bound_advisor();

}  // namespace opscope
