#pragma once

#include "features/analysis.h"

namespace opscope {

Analysis whatif_analysis();

}  // namespace opscope
