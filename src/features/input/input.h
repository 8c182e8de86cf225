#pragma once

#include "features/analysis.h"

namespace opscope {

Analysis input_analysis();

}  // namespace opscope
