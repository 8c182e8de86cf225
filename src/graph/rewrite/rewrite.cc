#include "graph/rewrite/rewrite.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "graph/layout_pass.h"
#include "graph/rewrite/node_list.h"

namespace opscope::graph {
namespace {

std::string tensor_name(const std::string& node, std::uint32_t port) {
  return port == 0 ? node : fmt::format("{}:{}", node, port);
}

// Takes the nodes in running order, and makes each order of a tensor when it is first read.
class Rewriter {
 public:
  Rewriter(const RewritePlan& plan, const std::vector<bool>& is_on)
      : plan_(plan), nodes_(plan.graph.nodes), is_on_(is_on), list_(plan.graph) {
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      const std::string& name = nodes_[id].name;
      names_.push_back(changes_an_output(id)
                           ? list_.reserve_name(fmt::format("{}/{}", name, name_of(plan.target)))
                           : name);
    }
  }

  Rewrite run() && {
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      add_node(id);
      if (nodes_[id].is_fetched) read_as_model({id, 0}, std::nullopt);
    }
    result_.edit = std::move(list_).finish(std::move(replaced_));
    return std::move(result_);
  }

 private:
  bool is_kind(NodeId id, Recast::Kind kind) const {
    return plan_.recasts[id] && plan_.recasts[id]->kind == kind;
  }
  bool recasts_inputs(NodeId id) const { return is_on_[plan_.choice.by_node[id].inputs]; }
  bool recasts_outputs(NodeId id) const { return is_on_[plan_.choice.by_node[id].outputs]; }

  // Null if its writer gives it in the model's order.
  const Reordered* written(Port tensor) const {
    return recasts_outputs(tensor.node) ? plan_.recasts[tensor.node]->output(tensor.index)
                                        : nullptr;
  }

  // For the output of a Shape: the tensor that it measures, if that is reordered.
  const Reordered* measured(Port shape) const {
    const std::vector<Port>& inputs = nodes_[shape.node].inputs;
    const bool measures =
        is_kind(shape.node, Recast::Kind::kGivesShapes) && shape.index < inputs.size();
    return measures ? written(inputs[shape.index]) : nullptr;
  }

  bool changes_an_output(NodeId id) const {
    for (std::uint32_t slot = 0; slot < nodes_[id].inputs.size(); ++slot) {
      if (measured({id, slot})) return true;
    }
    return recasts_outputs(id) && !plan_.recasts[id]->outputs.empty();
  }

  std::string as_written(Port tensor) const {
    return tensor_name(names_[tensor.node], tensor.index);
  }

  std::string name_in(Port tensor, Layout layout) {
    const std::string port = tensor.index > 0 ? fmt::format("_{}", tensor.index) : "";
    return list_.reserve_name(
        fmt::format("{}/to_{}{}", nodes_[tensor.node].name, name_of(layout), port));
  }

  std::string add_transpose(const NodeList::Addition& addition, Numbers permutation, NodeId writer,
                            std::optional<NodeId> reader) {
    result_.transposes.push_back({addition.name, writer, reader});
    return list_.add_with_constant("Transpose", addition, int32_vector(std::move(permutation)));
  }

  std::string read_as_model(Port tensor, std::optional<NodeId> reader) {
    const Reordered* image = written(tensor);
    const Reordered* shape_of = measured(tensor);
    if (!image && !shape_of) return as_written(tensor);
    std::string& made = made_[{tensor, {}}];
    if (!made.empty()) return made;
    const GraphNode& writer = nodes_[tensor.node];
    const std::string name =
        has_one_output(writer) ? writer.name : name_in(tensor, opposite(plan_.target));
    const AxisOrder& order = (image ? image : shape_of)->order;
    const Numbers places = places_in(order, order.size());
    if (!image)
      return made = list_.add_gather({name, "", index_type_of(writer), as_written(tensor)}, places);
    return made = add_transpose(
               {name, device_between(tensor, reader), image->dtype, as_written(tensor)}, places,
               tensor.node, reader);
  }

  // A transpose is quickest on the GPU, if either end is there.
  std::string device_between(Port tensor, std::optional<NodeId> reader) const {
    const GraphNode& writer = nodes_[tensor.node];
    if (!reader) return writer.device;
    const bool is_writers =
        runs_on_gpu(writer) && (written(tensor) != nullptr || !runs_on_gpu(nodes_[*reader]));
    return is_writers ? writer.device : nodes_[*reader].device;
  }

  // An operand of lower rank gets the axes that broadcasting would give it.
  std::string widen(Port tensor, const Reordered& wanted, NodeId reader) {
    const size_t rank = wanted.order.size();
    NodeList::Addition addition{.device = nodes_[reader].device,
                                .dtype = wanted.dtype,
                                .input = read_as_model(tensor, reader)};
    const std::string name = name_in(tensor, plan_.target);
    if (plan_.types[tensor].rank() == 1) {
      Numbers sizes(rank, 1);
      sizes.back() = -1;
      addition.name = name;
      return list_.add_with_constant("Reshape", addition,
                                     int32_vector(pick_rows(sizes, wanted.order)));
    }
    for (size_t axes = plan_.types[tensor].rank(); axes < rank; ++axes) {
      addition.name = list_.reserve_name(name + "/widen");
      addition.input = list_.add_with_constant("ExpandDims", addition, int32_scalar(0));
    }
    addition.name = name;
    return add_transpose(addition, wanted.order, tensor.node, reader);
  }

  std::string read_reordered(Port tensor, const Reordered& wanted, NodeId reader) {
    const Reordered* image = written(tensor);
    if (image && image->order == wanted.order) return as_written(tensor);
    std::string& made = made_[{tensor, wanted.order}];
    if (!made.empty()) return made;
    const size_t rank = wanted.order.size();
    if (const int found = plan_.types[tensor].rank(); found >= 0 && std::cmp_less(found, rank)) {
      return made = widen(tensor, wanted, reader);
    }
    if (image && image->order.size() != rank) {
      throw Error(
          "the node {} takes a tensor of rank {}, but {} gives it one of rank {}.\nTensorFlow "
          "would not run this graph either: export it again.",
          nodes_[reader].name, rank, nodes_[tensor.node].name, image->order.size());
    }
    return made = add_transpose(
               {name_in(tensor, plan_.target), device_between(tensor, reader), wanted.dtype,
                as_written(tensor)},
               permutation_between(image ? image->order : AxisOrder(), wanted.order, rank),
               tensor.node, reader);
  }

  std::vector<std::string> controls_of(NodeId id) const {
    std::vector<std::string> controls;
    for (const NodeId control : nodes_[id].controls) controls.push_back("^" + names_[control]);
    return controls;
  }

  void note_replaced(Port constant) {
    const GraphNode& node = nodes_[constant.node];
    if (node.type == "Const" && !node.is_fetched) replaced_.insert(node.name);
  }

  // A Transpose's rows follow its output, and the axes in them its input.
  bool applies(const IndexEdit& edit, NodeId id) const {
    return edit.kind == IndexEdit::Kind::kPickRows ? recasts_outputs(id) : recasts_inputs(id);
  }

  // Other nodes may read the same constant, so it is copied.
  std::string read_indices(NodeId id, std::uint32_t slot) {
    const Port input = nodes_[id].inputs[slot];
    const std::string stem =
        fmt::format("{}/{}_input_{}", nodes_[id].name, name_of(plan_.target), slot);
    Indices indices{index_type_of(nodes_[id]), read_as_model(input, id)};
    if (nodes_[input.node].type == "Const" && plan_.types[input].values) {
      indices.literal = plan_.types[input];
      indices.controls = controls_of(input.node);
      note_replaced(input);
    }
    for (const IndexEdit& edit : plan_.recasts[id]->edits) {
      if (edit.slot == slot && applies(edit, id)) list_.apply(edit, stem, indices);
    }
    return list_.write(stem, nodes_[input.node].device, indices);
  }

  std::string read_input(NodeId id, std::uint32_t slot) {
    const Port input = nodes_[id].inputs[slot];
    const std::optional<Recast>& recast = plan_.recasts[id];
    if (!recast) return read_as_model(input, id);
    if (recast->follows_its_inputs() && written(input)) return as_written(input);
    if (const Reordered* wanted = recast->input(slot); wanted && recasts_inputs(id)) {
      return read_reordered(input, *wanted, id);
    }
    const auto is_due = [&](const IndexEdit& edit) {
      return edit.slot == slot && applies(edit, id);
    };
    return std::ranges::any_of(recast->edits, is_due) ? read_indices(id, slot)
                                                      : read_as_model(input, id);
  }

  // TensorFlow checks these against its own inference as it loads the graph.
  void reorder_recorded_shapes(NodeId id, NewAttributes& attributes) const {
    std::vector<Shape> shapes = nodes_[id].attribute("_output_shapes").shapes;
    for (std::uint32_t port = 0; port < shapes.size(); ++port) {
      const Reordered* image = written({id, port});
      if (!image || !shapes[port]) continue;
      const bool fits = shapes[port]->size() == image->order.size();
      shapes[port] = fits ? Shape(pick_rows(*shapes[port], image->order)) : std::nullopt;
    }
    if (!shapes.empty()) attributes["_output_shapes"] = std::move(shapes);
  }

  void add_node(NodeId id) {
    const GraphNode& node = nodes_[id];
    const bool is_recast = recasts_inputs(id) || recasts_outputs(id);
    EditedNode edited{.stored = plan_.stored[id], .name = names_[id], .type = node.type};
    auto inputs = static_cast<std::uint32_t>(node.inputs.size());
    if (is_recast) {
      edited.attributes = plan_.recasts[id]->attributes;
      reorder_recorded_shapes(id, edited.attributes);
    }
    if (is_recast && is_kind(id, Recast::Kind::kDissolves)) {
      edited.type = "Identity";
      edited.attributes["Tperm"] = std::monostate();
      note_replaced(node.inputs[1]);
      inputs = 1;
    }
    for (std::uint32_t slot = 0; slot < inputs; ++slot)
      edited.inputs.push_back(read_input(id, slot));
    std::ranges::move(controls_of(id), std::back_inserter(edited.inputs));
    list_.add(std::move(edited));
    result_.is_recast.push_back(is_recast);
  }

  const RewritePlan& plan_;
  const std::vector<GraphNode>& nodes_;
  const std::vector<bool>& is_on_;
  NodeList list_;
  std::vector<std::string> names_;  // By node.
  std::map<std::pair<Port, AxisOrder>, std::string> made_;
  std::unordered_set<std::string> replaced_;
  Rewrite result_;
};

}  // namespace

Rewrite rewrite_with(const RewritePlan& plan, const std::vector<bool>& is_on) {
  return Rewriter(plan, is_on).run();
}

}  // namespace opscope::graph
