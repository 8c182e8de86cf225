#pragma once

#include <string_view>

namespace opscope {

// python/opscope/cluster/driver.py, so that `--cluster` needs Dask and not our package.
std::string_view cluster_driver_source();

}  // namespace opscope
