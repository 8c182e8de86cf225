#pragma once

#include <vector>

#include "graph/rewrite/min_cut.h"
#include "graph/rewrite/recast.h"

namespace opscope::graph {

// Which nodes to recast, as switches. Each order of a tensor that a reader needs and its writer
// does not give is one transpose, however many read it.
struct LayoutChoice {
  // The two are one switch, but for a Transpose.
  struct Switches {
    SwitchId inputs = kAlwaysOff;
    SwitchId outputs = kAlwaysOff;
  };

  std::vector<Switches> by_node;
  SwitchId switches = kAlwaysOn + 1;
  // The fewest bytes come first, and then the fewest transposes.
  std::vector<Penalty> penalties;

  // `sizes` only weigh the tensors, so they may hold assumptions.
  static LayoutChoice of(const Graph& graph, const Recasts& recasts, const TensorTypes& sizes);
};

}  // namespace opscope::graph
