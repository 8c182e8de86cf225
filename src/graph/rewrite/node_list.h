#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "graph/rewrite/graph_edit.h"
#include "graph/rewrite/recast.h"

namespace opscope::graph {

// Sizes or axes on their way to a node: a constant that is still to be written, or a tensor.
struct Indices {
  DataType dtype = DataType::kInt32;
  std::string tensor;
  std::optional<TensorType> literal;
  std::vector<std::string> controls;  // Of the literal.
};

// The nodes of the new graph, with what it takes to add small ones. Tensors go by their names.
class NodeList {
 public:
  // No new node takes the name of one of the graph's.
  explicit NodeList(const Graph& graph);

  // `wish`, with a number after it if that is taken.
  std::string reserve_name(const std::string& wish);
  void add(EditedNode node) { edit_.nodes.push_back(std::move(node)); }

  // `name` must be reserved, and is also the result.
  struct Addition {
    std::string name;
    std::string device;
    DataType dtype = DataType::kUnknown;
    std::string input;
  };
  // An op such as Transpose, whose second input is a constant.
  std::string add_with_constant(std::string_view type, const Addition& addition, TensorType value);
  // Picks rows of a tensor.
  std::string add_gather(const Addition& addition, const Numbers& rows);

  // A literal is changed in place, and a tensor gets nodes whose names start with `stem`.
  void apply(const IndexEdit& edit, const std::string& stem, Indices& indices);
  std::string write(const std::string& stem, const std::string& device, const Indices& indices);

  // Leaves out those of `unless_read` that nothing reads.
  GraphEdit finish(std::unordered_set<std::string> unless_read) &&;

 private:
  // A constant in a loop has to wait for something in the same iteration.
  std::string add_constant(const std::string& wish, const std::string& device, TensorType value,
                           const std::string& beside);
  std::string add_op(std::string_view type, const std::string& wish,
                     std::vector<std::string> inputs, NewAttributes attributes);

  std::unordered_set<std::string> names_;
  bool has_loops_ = false;
  GraphEdit edit_;
};

TensorType int32_vector(Numbers values);
TensorType int32_scalar(std::int64_t value);

}  // namespace opscope::graph
