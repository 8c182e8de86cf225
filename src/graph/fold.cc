#include "graph/fold.h"

#include <algorithm>
#include <map>

#include "graph/shapes.h"

namespace opscope::graph {

void fold_idle_broadcasts(Graph& graph) {
  const TensorTypes types(graph);
  const auto broadcasts_nothing = [&](const GraphNode& node) {
    if (node.type != "BroadcastGradientArgs" || node.inputs.size() != 2) return false;
    const std::optional<Numbers>& shape = types[node.inputs[0]].values;
    return shape && shape == types[node.inputs[1]].values &&
           std::ranges::count(*shape, kUnknownNumber) > 0;
  };
  std::vector<bool> is_idle_sum(graph.nodes.size());
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    GraphNode& node = graph.nodes[id];
    if (node.inputs.size() != 2) continue;
    is_idle_sum[id] = node.type == "Sum" && broadcasts_nothing(graph.nodes[node.inputs[1].node]);
    if (is_idle_sum[id] || (node.type == "Reshape" && is_idle_sum[node.inputs[0].node])) {
      node.type = "Identity";
      node.inputs.pop_back();
    }
  }
}

bool fold_idle_reshapes(Graph& graph) {
  const TensorTypes types(graph, {.as_grappler = true});
  std::map<Port, Port> origins;  // By reshape: the tensor before the first in its chain.
  bool has_any = false;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    GraphNode& node = graph.nodes[id];
    if (node.type != "Reshape" || node.inputs.size() != 2) continue;
    const auto earlier = origins.find(node.inputs[0]);
    const Port origin = earlier == origins.end() ? node.inputs[0] : earlier->second;
    origins[{id, 0}] = origin;
    if (!types[origin].elements() || types[origin].shape != types[{id, 0}].shape) continue;
    node.type = "Identity";
    node.inputs = {origin};
    has_any = true;
  }
  return has_any;
}

}  // namespace opscope::graph
