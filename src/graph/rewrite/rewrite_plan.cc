#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "graph/assemble.h"
#include "graph/layout_pass.h"
#include "graph/rewrite/rewrite.h"

namespace opscope::graph {
namespace {

// Up to this version of GraphDef, a placeholder with no dimensions may have any shape.
constexpr std::int64_t kLastVersionWithoutScalarFeeds = 21;

void fetch_the_unread(Graph& graph) {
  for (GraphNode& node : graph.nodes) node.is_fetched = true;
  for (const GraphNode& node : graph.nodes) {
    for (const Port input : node.inputs) graph.nodes[input.node].is_fetched = false;
    for (const NodeId control : node.controls) graph.nodes[control].is_fetched = false;
  }
}

Graph top_level_of(const StoredGraph& stored, const std::vector<std::string>& fetches) {
  Graph graph = assemble_top_level(stored, fetches);
  if (fetches.empty()) fetch_the_unread(graph);
  for (GraphNode& node : graph.nodes) {
    if (stored.producer <= kLastVersionWithoutScalarFeeds && node.type == "Placeholder" &&
        node.attribute("shape").shapes == std::vector<Shape>{Numbers()}) {
      node.attributes.erase("shape");
    }
  }
  return graph;
}

void check_ports(const Graph& graph, const Recasts& recasts) {
  for (const GraphNode& node : graph.nodes) {
    for (const Port input : node.inputs) {
      const GraphNode& writer = graph.nodes[input.node];
      if (input.index > 0 && recasts[input.node] && has_one_output(writer)) {
        throw Error("{} reads output {} of {} ({}), which has only one.", node.name, input.index,
                    writer.name, writer.type);
      }
    }
  }
}

}  // namespace

RewritePlan RewritePlan::of(const StoredGraph& stored, const std::vector<std::string>& fetches,
                            const TargetGpu& gpu, const InputSizes& sizes) {
  Graph graph = top_level_of(stored, fetches);
  TensorTypes types(graph, {.only_certain = true});
  RewritePlan plan{.graph = std::move(graph), .types = std::move(types)};
  std::unordered_map<std::string_view, size_t> places;
  for (const StoredNode& node : stored.nodes) places.emplace(node.name, places.size());
  for (const GraphNode& node : plan.graph.nodes) plan.stored.push_back(places.at(node.name));
  // The optimizer looks into functions too, and would undo a choice that differed from its own.
  const Graph inlined = assemble(stored, fetches);
  plan.target = choose_target(inlined, TensorTypes(inlined), gpu);
  plan.recasts = find_recasts(plan.graph, plan.types, plan.target);
  check_ports(plan.graph, plan.recasts);
  plan.choice = LayoutChoice::of(plan.graph, plan.recasts, TensorTypes(plan.graph, sizes));
  return plan;
}

}  // namespace opscope::graph
