#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"

namespace opscope::graph {

// The first removes the attribute. A tensor is a constant of integers.
using NewAttribute = std::variant<std::monostate, std::string, std::int64_t, Numbers, DataType,
                                  TensorType, std::vector<Shape>>;
using NewAttributes = std::map<std::string, NewAttribute, std::less<>>;

// One of the file's nodes keeps its device, and every field and attribute that is not here.
struct EditedNode {
  std::optional<size_t> stored;  // Its place among the file's nodes, unless it is new.
  std::string name;
  std::string type;
  std::string device;
  std::vector<std::string> inputs;
  NewAttributes attributes;
};

// All the top-level nodes of a graph as it is to be written, each after its inputs.
struct GraphEdit {
  std::vector<EditedNode> nodes;
};

}  // namespace opscope::graph
