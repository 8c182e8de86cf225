#pragma once

#include <string>
#include <vector>

#include "graph/gpus.h"
#include "graph/rewrite/graph_edit.h"
#include "graph/rewrite/layout_choice.h"

// Converts a graph to the layout that a GPU wants, with the fewest bytes transposed.
//
// A name keeps its meaning or goes: a node whose output changes order is renamed, and only the
// transpose that restores the order takes its old name.
namespace opscope::graph {

// The top level of a graph, with all that could be done to it.
struct RewritePlan {
  // Its functions are not inlined. With no fetches, each node that nothing reads is fetched.
  Graph graph;
  std::vector<size_t> stored;  // By node: its place in the file.
  TensorTypes types;           // Only what is certain.
  Layout target = Layout::kChannelsFirst;
  Recasts recasts;
  LayoutChoice choice;

  // `sizes` weigh the tensors, and nothing else depends on them. Throws the cause alone for a
  // graph that cannot be rewritten safely.
  static RewritePlan of(const StoredGraph& stored, const std::vector<std::string>& fetches,
                        const TargetGpu& gpu, const InputSizes& sizes);
};

// A transpose that the rewrite added, and the edge that it lies on.
struct AddedReorder {
  std::string name;
  NodeId writer = 0;
  std::optional<NodeId> reader;  // The first; none if it is only fetched.
};

struct Rewrite {
  GraphEdit edit;
  std::vector<bool> is_recast;  // By node.
  std::vector<AddedReorder> transposes;
};

// Every setting of the plan's switches gives a graph with the same results.
Rewrite rewrite_with(const RewritePlan& plan, const std::vector<bool>& is_on);

}  // namespace opscope::graph
