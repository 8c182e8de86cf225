#include "import/step_stats/graph.h"

#include <algorithm>

#include "base/text/text.h"
#include "import/step_stats/tensors.h"
#include "import/wire.h"

// Field numbers are those of config.proto, node_def.proto and attr_value.proto.
namespace opscope::step_stats {
namespace {

// A list of types may be packed; each fits in a byte unless it is a reference.
int first_type_in(std::string_view list) {
  const std::string_view packed = bytes_in(list, 6);
  return packed.empty() ? static_cast<int>(varint_in(list, 6)) : packed.front();
}

void parse_attribute(std::string_view entry, GraphNode& node) {
  const std::string_view key = bytes_in(entry, 1);
  const std::string_view value = bytes_in(entry, 2);
  if (key == "dtype") node.dtype = static_cast<int>(varint_in(value, 6));
  if (key == "shape") node.shape = shape_text(bytes_in(value, 7));
  if (key == "_handle_dtypes") node.dtype = first_type_in(bytes_in(value, 1));
  if (key == "_handle_shapes") node.shape = shape_text(bytes_in(bytes_in(value, 1), 7));
}

GraphNode parse_node(std::string_view message) {
  GraphNode node{
      .name = bytes_in(message, 1), .type = bytes_in(message, 2), .device = bytes_in(message, 4)};
  const bool may_be_variable = is_variable_type(node.type) || node.type == "_Arg";
  for (WireReader reader(message); reader.next();) {
    if (reader.key() == bytes_field(3)) node.inputs.push_back(reader.bytes());
    if (reader.key() == bytes_field(5) && may_be_variable) parse_attribute(reader.bytes(), node);
  }
  node.is_variable = may_be_variable && node.dtype != 0;
  return node;
}

}  // namespace

void Graphs::add_run_metadata(std::string_view message) {
  add_program(message, 3);
  for (WireReader functions(message); functions.next(bytes_field(4));) {
    add_program(functions.bytes(), 1);
  }
}

void Graphs::add_program(std::string_view message, int field) {
  std::vector<GraphNode> nodes;
  for (WireReader graphs(message); graphs.next(bytes_field(static_cast<unsigned>(field)));) {
    // Every step of an event file repeats the same graphs.
    if (!seen_.insert(graphs.bytes()).second) continue;
    for (WireReader reader(graphs.bytes()); reader.next(bytes_field(1)) && !reader.damaged();) {
      nodes.push_back(parse_node(reader.bytes()));
    }
  }
  if (std::ranges::any_of(nodes, &GraphNode::is_variable)) programs_.push_back(std::move(nodes));
}

void Graphs::add_source_graph(std::string_view graph) {
  for (WireReader reader(graph); reader.next(bytes_field(1)) && !reader.damaged();) {
    if (!is_variable_type(bytes_in(reader.bytes(), 2))) continue;
    GraphNode node = parse_node(reader.bytes());
    declarations_.insert_or_assign(node.name, std::move(node));
  }
}

const GraphNode* Graphs::declaration_of(std::string_view name) const {
  const auto found = declarations_.find(name);
  return found == declarations_.end() ? nullptr : &found->second;
}

bool is_variable_type(std::string_view type) {
  return equals_any(type, {"Variable", "VariableV2", "VarHandleOp"});
}

bool declares_variables(std::string_view run_metadata) {
  Graphs graphs;
  graphs.add_run_metadata(run_metadata);
  return !graphs.programs().empty();
}

}  // namespace opscope::step_stats
