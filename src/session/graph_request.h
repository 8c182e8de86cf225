#pragma once

#include <string>
#include <vector>

#include "derive/selection/request.h"
#include "features/layout/prediction.h"
#include "import/graphs/graph_files.h"

namespace opscope {

// The options that apply to a graph. Giving any picks the graph where a path holds a profile too.
const std::vector<OptionSpec>& layout_graph_options();

// "--gpu, --batch"
std::string flags_given(const Options& given, const std::vector<OptionSpec>& specs);

// None for one file.
std::vector<Warning> warn_of_other_graphs(const std::vector<GraphFile>& files);
// "model.pb · GraphDef"
std::string describe_graph_file(const GraphFile& file);

// What those options ask of one graph.
struct GraphRequest {
  graph::TargetGpu gpu;
  graph::InputSizes sizes;
  std::string signature;
  std::vector<std::string> fetches;

  // Throws for a bad option.
  static GraphRequest of(const Options& given, std::vector<Warning>& warnings);

  // Both throw the cause alone.
  graph::Graph graph_in(const graph::StoredGraph& stored, std::vector<Warning>& warnings) const;
  LayoutPrediction predict(const graph::StoredGraph& stored, std::vector<Warning>& warnings) const;
};

}  // namespace opscope
