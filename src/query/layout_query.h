#pragma once

#include <string>
#include <vector>

#include "analysis/request.h"
#include "base/progress.h"
#include "result/result.h"

namespace opscope {

// The options that apply to a graph. Giving any picks the graph where a path holds a profile too.
const std::vector<OptionSpec>& layout_graph_options();

// What `opscope layout` answers, for the profile or else the graph at `path`. `given` holds those
// options, the filters and "run"; the rest is ignored.
Result answer_layout(const std::string& path, const Options& given, Progress* progress = nullptr);

}  // namespace opscope
