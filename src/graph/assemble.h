#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace opscope::graph {

// The graph that TensorFlow would run: calls are inlined under their caller's name, and If, Case
// and While become Switch and Merge. With `fetches` (nodes or tensors), only what they need is
// kept. Throws for an input or a fetch that names no node, and for a cycle that is no loop.
Graph assemble(const StoredGraph& stored, const std::vector<std::string>& fetches);

// The same without looking into functions, so that each node is one of the file's.
Graph assemble_top_level(const StoredGraph& stored, const std::vector<std::string>& fetches);

}  // namespace opscope::graph
