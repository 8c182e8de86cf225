#pragma once

#include <vector>

#include "features/layout/prediction.h"

namespace opscope {

// layout-transposes, layout-break and layout-fails, from a graph. All are estimates.
std::vector<Finding> advise_on_prediction(const LayoutPrediction& prediction);

}  // namespace opscope
