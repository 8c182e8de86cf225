#pragma once

#include <string>
#include <vector>

#include "features/shapes/buckets.h"
#include "model/profile.h"

namespace opscope {

// A Python module that pads to the plan's buckets and warms each one up. `axes` are those of a
// batch that vary. It holds no text from any input.
std::string bucket_code(const BucketPlan& plan, const std::vector<int>& axes, Framework framework);

}  // namespace opscope
