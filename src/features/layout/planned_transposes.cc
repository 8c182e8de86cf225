#include "features/layout/planned_transposes.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text/text.h"

namespace opscope {
namespace {

using graph::GraphNode;
using graph::NodeId;
using graph::Numbers;
using graph::Port;
using graph::TensorType;

// Whether the order of its elements stays as it is.
bool moves_only_unit_axes(const TensorType& tensor, const Numbers& permutation) {
  std::int64_t last = -1;
  for (const std::int64_t axis : permutation) {
    if (tensor.dim(axis) == 1) continue;
    if (axis < last) return false;
    last = axis;
  }
  return !permutation.empty();
}

// Nodes that TensorFlow prunes. A graph that updates its weights has no use for a gradient that
// nothing reads, such as that of the images.
std::vector<bool> find_unused(const graph::Graph& graph) {
  const auto updates = [](const GraphNode& node) {
    return contains_any(node.type, {"Apply", "Assign", "Scatter"});
  };
  const bool trains = std::ranges::any_of(graph.nodes, updates);
  std::vector<bool> has_reader(graph.nodes.size());
  std::vector<bool> is_needed(graph.nodes.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const GraphNode& node = graph.nodes[id];
    const bool is_leftover = node.attributes.contains("_gradient_op_type") ||
                             (trains && contains(node.name, "gradient") && !updates(node));
    const bool is_result = !has_reader[id] && !is_leftover;
    is_needed[id] = is_needed[id] || is_result || node.is_fetched || node.type == "NextIteration";
    std::vector<NodeId> sources = node.controls;
    for (const Port input : node.inputs) sources.push_back(input.node);
    for (const NodeId source : sources) {
      has_reader[source] = true;
      if (is_needed[id]) is_needed[source] = true;
    }
  }
  is_needed.flip();
  return is_needed;
}

class TransposePricer {
 public:
  TransposePricer(const graph::Graph& graph, const graph::TensorTypes& types,
                  const graph::LayoutPlan& plan, const graph::TargetGpu& gpu)
      : graph_(graph),
        types_(types),
        plan_(plan),
        gpu_(gpu),
        is_unused_(find_unused(graph)),
        is_constant_(find_constants(graph)),
        readers_(graph.nodes.size()) {
    for (const GraphNode& node : graph.nodes) {
      for (const Port input : node.inputs) ++readers_[input.node];
    }
  }

  std::vector<TransposeRow> rows() && {
    for (const graph::PlannedTranspose& added : plan_.transposes) add_optimizers(added);
    for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
      const GraphNode& node = graph_.nodes[id];
      if (!graph::runs_on_gpu(node) || is_unused_[id]) continue;
      if (node.type == "Transpose" && node.inputs.size() == 2) add_models(id);
      if (converts_for_itself(id)) add_hidden(id);
    }
    return std::move(rows_);
  }

 private:
  void add(TransposeRow row, const TensorType& tensor, const Numbers& permutation) {
    row.count = 1;
    row.bytes = tensor.bytes();
    row.shape = tensor.shape_text();
    row.dtype = name_of(tensor.dtype);
    if (moves_only_unit_axes(tensor, permutation)) row.free_because = "size_one";
    if (!row.free_because.empty()) {
      row.total = WideDuration();
    } else if (row.bytes) {
      row.total = gpu_.time_to_transpose(*row.bytes);
    }
    rows_.push_back(std::move(row));
  }

  // Empty unless the node is a Transpose whose permutation is known.
  Numbers models_permutation(NodeId id) const {
    if (id >= graph_.nodes.size()) return {};
    const GraphNode& node = graph_.nodes[id];
    if (node.type != "Transpose" || node.inputs.size() != 2) return {};
    return types_[node.inputs[1]].values.value_or(Numbers());
  }

  // The passes that follow the layout optimizer tidy up after it.
  std::string why_free(Port tensor, const Numbers& permutation) {
    if (is_constant_[tensor.node]) return "constant";
    return !permutation.empty() && !seen_.emplace(tensor, permutation).second ? "duplicate" : "";
  }

  void add_optimizers(const graph::PlannedTranspose& added) {
    const graph::Layout into = added.enters ? plan_.target : opposite(plan_.target);
    const Numbers permutation = permutation_into(into, added.rank);
    TransposeRow row{
        .op = added.name, .source = "optimizer", .direction = direction_into(into, added.rank)};
    const NodeId neighbour = added.enters ? added.tensor.node : added.consumer.node;
    if (graph::are_inverse(permutation, models_permutation(neighbour))) {
      row.free_because = "cancelled";
      ++undone_[neighbour].first;
      undone_[neighbour].second |= !added.enters;
    } else if (added.consumer.node < is_unused_.size() && is_unused_[added.consumer.node]) {
      row.free_because = "unused";
    } else {
      row.free_because = why_free(added.tensor, permutation);
    }
    // Its shape is as the model has it, whichever way this goes.
    add(std::move(row), types_[added.tensor], permutation_into(plan_.target, added.rank));
  }

  void add_models(NodeId id) {
    const GraphNode& node = graph_.nodes[id];
    const Numbers permutation = models_permutation(id);
    TransposeRow row{.op = node.name,
                     .source = graph::parse_added_transpose(node.name) ? "optimizer" : "model"};
    for (const graph::Layout into : {graph::Layout::kChannelsFirst, graph::Layout::kChannelsLast}) {
      for (const int rank : {4, 5}) {
        if (permutation == permutation_into(into, rank)) row.direction = direction_into(into, rank);
      }
    }
    const auto [readers_undoing, input_undone] = undone_[id];
    const bool is_cancelled = input_undone ||
                              (readers_undoing > 0 && readers_undoing == readers_[id]) ||
                              std::ranges::binary_search(plan_.cancelled, id);
    row.free_because = is_cancelled ? "cancelled" : why_free(node.inputs[0], permutation);
    add(std::move(row), types_[node.inputs[0]], permutation);
  }

  // Without tensor cores, an NHWC convolution computes in NCHW, unless it is a plain product.
  bool converts_for_itself(NodeId id) const {
    const GraphNode& node = graph_.nodes[id];
    const bool ends_channels_first = node.has_channels_first() != plan_.converted[id];
    if (!starts_with_any(node.type, {"Conv2D", "Conv3D"}) || ends_channels_first ||
        node.inputs.size() < 2 ||
        gpu_.has_tensor_cores_for(graph::data_type_of(graph_, types_, id))) {
      return false;
    }

    const TensorType& filter =
        contains(node.type, "BackpropFilter") ? types_[{id, 0}] : types_[node.inputs[1]];
    const auto is_one = [](std::int64_t size) { return size == 1; };
    return filter.rank() < 4 ||
           !std::all_of(filter.shape->begin(), filter.shape->end() - 2, is_one) ||
           !std::ranges::all_of(node.attribute("strides").numbers, is_one);
  }

  void add_hidden(NodeId id) {
    const GraphNode& node = graph_.nodes[id];
    const int rank = contains(node.type, "3D") ? 5 : 4;
    const auto add_one = [&](Port tensor, graph::Layout into) {
      add({.op = node.name, .source = "kernel", .direction = direction_into(into, rank)},
          types_[tensor], permutation_into(graph::Layout::kChannelsFirst, rank));
    };
    if (!contains(node.type, "BackpropInput"))
      add_one(node.inputs.front(), graph::Layout::kChannelsFirst);
    if (contains(node.type, "Backprop")) add_one(node.inputs.back(), graph::Layout::kChannelsFirst);
    if (!contains(node.type, "BackpropFilter")) add_one({id, 0}, graph::Layout::kChannelsLast);
  }

  const graph::Graph& graph_;
  const graph::TensorTypes& types_;
  const graph::LayoutPlan& plan_;
  const graph::TargetGpu& gpu_;
  std::vector<bool> is_unused_;
  std::vector<bool> is_constant_;
  std::vector<int> readers_;
  std::set<std::pair<Port, Numbers>> seen_;
  // By the model's transpose: how many of the optimizer's undo it, and whether one is its input.
  std::map<NodeId, std::pair<int, bool>> undone_;
  std::vector<TransposeRow> rows_;
};

}  // namespace

std::vector<TransposeRow> planned_transposes(const graph::Graph& graph,
                                             const graph::TensorTypes& types,
                                             const graph::LayoutPlan& plan,
                                             const graph::TargetGpu& gpu) {
  return TransposePricer(graph, types, plan, gpu).rows();
}

}  // namespace opscope
