#pragma once

#include "features/analysis.h"

namespace opscope {

Analysis roofline_analysis();

}  // namespace opscope
