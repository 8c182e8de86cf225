#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/gpus.h"
#include "graph/graph.h"
#include "graph/layout_ops.h"
#include "graph/regions.h"
#include "graph/shapes.h"

// Works out what TensorFlow's layout optimizer (Grappler's GenericLayoutOptimizer) does to a graph.
namespace opscope::graph {

struct PlannedTranspose {
  std::string name;
  Port tensor;  // What it moves, in the graph as it was given.
  bool enters = false;
  int rank = 4;
  // The node that reads it: the one that it was added for, or a consumer of that one's output.
  Port consumer;
};

// The optimizer gives up, and the graph runs as it was written.
struct PassFailure {
  NodeId node = 0;
  std::string message;  // As TensorFlow logs it.
};

struct LayoutPlan {
  Layout target = Layout::kChannelsFirst;
  std::vector<bool> converted;  // By node.
  std::vector<PlannedTranspose> transposes;
  std::vector<NodeId> cancelled;  // The model's own transposes that become identities.
  Flow flow;                      // Its first nodes are the graph's.
  std::optional<PassFailure> failure;
};

Numbers permutation_into(Layout layout, int rank);
bool are_inverse(const Numbers& first, const Numbers& second);

// A node with no device counts as on the GPU, where the placer would put it.
bool runs_on_gpu(const GraphNode& node);

// A convolution's data type.
DataType data_type_of(const Graph& graph, const TensorTypes& types, NodeId node);

// The layout that the optimizer converts this graph to.
Layout choose_target(const Graph& graph, const TensorTypes& types, const TargetGpu& gpu);

LayoutPlan plan_layout(const Graph& graph, const TensorTypes& types, const TargetGpu& gpu);

}  // namespace opscope::graph
