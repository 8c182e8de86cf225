#pragma once

#include <string_view>

#include "graph/graph.h"

namespace opscope {

// Both walk the bytes, so weights are never copied and a file may pass protobuf's 2 GiB.
// They throw the cause alone for a message that is damaged or cut short.
graph::StoredGraph decode_graph_def(std::string_view message);
graph::StoredGraph decode_meta_graph(std::string_view message);

}  // namespace opscope
