#pragma once

#include <map>
#include <string>
#include <vector>

#include "import/graphs/graph_files.h"

namespace opscope::server {

// Finds the graphs in one survey after another, and looks only into files that have changed.
// Not for several threads at once.
class GraphCache {
 public:
  // In the order of `find_graphs`.
  std::vector<GraphFile> graphs_in(const Survey& survey);

 private:
  struct Known {
    FileStatus status;
    std::vector<GraphFile> graphs;
  };

  std::map<std::string, Known> known_;
};

}  // namespace opscope::server
