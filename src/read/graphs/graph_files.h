#pragma once

#include <vector>

#include "base/warning.h"
#include "graph/graph.h"
#include "read/graphs/graph_formats.h"
#include "read/runs/survey.h"

namespace opscope {

struct GraphFile {
  Source source;
  GraphDetection detection;
};

// The files that hold a graph: SavedModels first, event files last, and the newest first in each.
std::vector<GraphFile> find_graphs(const Survey& survey);

// Throws, naming the file.
graph::StoredGraph read_graph(const GraphFile& file, std::vector<Warning>& warnings);

}  // namespace opscope
