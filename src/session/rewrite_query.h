#pragma once

#include <string>

#include "derive/selection/request.h"
#include "result/result.h"

namespace opscope {

// `opscope layout PATH --rewrite TARGET`. `given` holds the options for a graph. Throws, and
// writes nothing, for a graph that cannot be rewritten safely.
Result rewrite_layout(const std::string& path, const std::string& target, const Options& given);

}  // namespace opscope
