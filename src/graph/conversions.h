#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"
#include "graph/layout_ops.h"
#include "graph/regions.h"
#include "graph/shapes.h"

// What it takes to run one node in the other layout, by the rules of TensorFlow's layout optimizer.
namespace opscope::graph {

using Slots = std::vector<std::uint32_t>;

struct Conversion {
  // Unknown when the node can be converted.
  Obstacle obstacle = Obstacle::kUnknown;
  int rank = 4;
  Slots transposed_inputs;
  // Sizes, axes and per-channel vectors, which are rewritten at next to no cost.
  Slots adjusted_inputs;
  Slots transposed_outputs;
  Slots permuted_outputs;  // Shapes.
  // Each input is converted, with its output, only if it comes from a region.
  bool is_per_input = false;
};

// Looks at the node's type, attributes and ranks; not at its device or its neighbours.
Conversion conversion_of(const Graph& graph, const TensorTypes& types, NodeId id, Layout source);

// The inputs through which a layout reaches the node.
Slots data_inputs_of(const GraphNode& node, OpFamily family);

}  // namespace opscope::graph
