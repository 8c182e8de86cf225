#pragma once

#include "features/analysis.h"

namespace opscope {

// Plans padding for the sizes that the profile shows, unless the request has a "sizes" option: the
// caller then adds a plan for sizes of its own.
Analysis shapes_analysis();

}  // namespace opscope
