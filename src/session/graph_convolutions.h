#pragma once

#include <string>
#include <vector>

#include "derive/selection/request.h"
#include "tune/workload.h"

namespace opscope {

// Every convolution of the graph at `path`, for each size that "batch" lists. `given` also holds
// any of "dtype", "inputs", "signature" and "fetch". Throws if none can be tuned.
std::vector<tune::Layer> read_convolutions(const std::string& path, const Options& given,
                                           std::vector<Warning>& warnings);

}  // namespace opscope
