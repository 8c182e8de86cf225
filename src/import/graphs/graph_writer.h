#pragma once

#include <string>
#include <string_view>

#include "graph/rewrite/graph_edit.h"

namespace opscope {

// A binary GraphDef with these nodes in place of its own. All else is copied byte for byte, known
// or not: weights, functions, versions, and each node's other fields. The message must be the one
// that the edit was made from.
std::string encode_edited_graph(std::string_view graph_def, const graph::GraphEdit& edit);

}  // namespace opscope
