#pragma once

#include "features/analysis.h"

namespace opscope {

Analysis placement_analysis();

}  // namespace opscope
