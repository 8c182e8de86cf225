#pragma once

#include "analysis/analysis.h"

namespace opscope {

Analysis placement_analysis();

}  // namespace opscope
