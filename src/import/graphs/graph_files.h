#pragma once

#include <functional>
#include <vector>

#include "base/error.h"
#include "base/warning.h"
#include "graph/graph.h"
#include "import/graphs/graph_formats.h"
#include "import/runs/survey.h"

namespace opscope {

struct GraphFile {
  Source source;
  GraphDetection detection;
  std::string refusal;  // Why an archive's member was not unpacked, if it was not.
};

// The file itself, or the members of an archive. None if it cannot be read.
std::vector<GraphFile> graphs_in_file(const Source& source);

// The files that hold a graph: SavedModels first, event files last, and the newest first in each.
// `look_into` is for a caller that remembers what it has seen.
std::vector<GraphFile> find_graphs(
    const Survey& survey,
    const std::function<std::vector<GraphFile>(const Source&)>& look_into = graphs_in_file);

// The fault is the file's, and not that of an option.
class UnreadableGraph : public Error {
 public:
  using Error::Error;
};

// Throws UnreadableGraph, naming the file.
graph::StoredGraph read_graph(const GraphFile& file, std::vector<Warning>& warnings);

// A GraphDef in binary, with every field that the file has. Throws the cause alone.
Bytes read_whole_graph_def(const GraphFile& file);

}  // namespace opscope
