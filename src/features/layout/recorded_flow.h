#pragma once

#include <optional>

#include "derive/selection/selection.h"
#include "graph/layout_ops.h"
#include "graph/regions.h"

namespace opscope {

struct RecordedFlow {
  std::optional<graph::Layout> target;  // Nothing when the layout optimizer left no transpose.
  graph::Flow flow;
};

// The optimized graph behind a profile: exact where the profile has each node's inputs, as
// TensorFlow 1's do, and otherwise inferred from the order in which ops were launched.
RecordedFlow recorded_flow(const Selection& selection);

}  // namespace opscope
