#pragma once

#include <string>
#include <vector>

#include "graph/layout_ops.h"
#include "graph/regions.h"
#include "result/finding.h"

// The wording that the layout findings share between a profile and a graph.
namespace opscope {

// How to write a TensorFlow model in this layout. `could_use_tensor_cores` offers half precision.
std::string fix_for_tensorflow_layout(graph::Layout layout, bool could_use_tensor_cores);

// For a SelectV2 with a branch of lower rank.
std::string fix_for_failed_select();

// A layout-break without its cost. `breaks` has the costliest first; `cost` ends the title.
Finding describe_breaks(const std::vector<const graph::Break*>& breaks, graph::Layout target,
                        const std::string& cost);

}  // namespace opscope
