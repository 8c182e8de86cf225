#pragma once

#include <vector>

#include "features/layout/layout_tables.h"
#include "graph/layout_pass.h"

namespace opscope {

// Every transpose that the graph will run under this plan, with its size and estimated time: the
// optimizer's, the model's, and those inside convolutions that stay in NHWC.
std::vector<TransposeRow> planned_transposes(const graph::Graph& graph,
                                             const graph::TensorTypes& types,
                                             const graph::LayoutPlan& plan,
                                             const graph::TargetGpu& gpu);

}  // namespace opscope
