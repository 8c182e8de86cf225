#include "graph/rewrite/recast.h"

#include <algorithm>

#include "base/text/text.h"
#include "graph/rewrite/recaster.h"

namespace opscope::graph {
namespace {

// A file may leave out an attribute that has its default, and each default of T is float.
DataType main_type_of(const GraphNode& node, std::uint32_t index) {
  if (node.type.starts_with("Logical") || equals_any(node.type, {"All", "Any"}))
    return DataType::kBool;
  if (node.type == "IdentityN") return node.data_type("T", DataType::kUnknown, index);
  return node.data_type(node.type == "GatherV2" ? "Tparams" : "T", DataType::kFloat);
}

DataType input_type_of(const GraphNode& node, std::uint32_t slot) {
  if (node.type == "Cast") return node.data_type("SrcT", DataType::kUnknown);
  if (node.type.starts_with("Select") && slot == 0) return DataType::kBool;
  if (node.type == "MaxPool3DGrad" && slot < 2) return node.data_type("TInput", DataType::kFloat);
  return main_type_of(node, slot);
}

DataType output_type_of(const GraphNode& node, std::uint32_t port) {
  if (node.type == "Cast") return node.data_type("DstT", DataType::kUnknown);
  if (node.type.starts_with("Arg")) return node.data_type("output_type", DataType::kInt64);
  const bool compares =
      starts_with_any(node.type, {"Greater", "Less", "Is"}) || node.type.ends_with("Equal");
  return compares ? DataType::kBool : main_type_of(node, port);
}

// Not handles, strings or quantized types, for which some device has no Transpose.
bool can_transpose(const Reordered& tensor) {
  return bytes_of(tensor.dtype) > 0 && !starts_with_any(name_of(tensor.dtype), {"q", "float8"});
}

// A transpose before the reader could see the variable before it is assigned.
bool gives_a_reference(const GraphNode& node) {
  return starts_with_any(node.type, {"Variable", "TemporaryVariable", "Ref", "Assign", "Apply",
                                     "SparseApply", "Scatter"});
}

bool is_safe(const Recaster& site) {
  const Recast& recast = site.recast;
  const auto is_sound = [&](const Reordered& input) {
    return input.index < site.node.inputs.size() && can_transpose(input) &&
           !gives_a_reference(site.graph.nodes[site.node.inputs[input.index].node]);
  };
  // An output's name is handed on to the node that restores its order, which has only one.
  const bool is_renamed = !recast.outputs.empty() || recast.kind == Recast::Kind::kGivesShapes;
  const DataType index_type = index_type_of(site.node);
  return std::ranges::all_of(recast.inputs, is_sound) &&
         std::ranges::all_of(recast.outputs, can_transpose) &&
         (index_type == DataType::kInt32 || index_type == DataType::kInt64) &&
         (!is_renamed || !site.node.is_fetched || has_one_output(site.node));
}

const Reordered* reordered_at(const std::vector<Reordered>& tensors, std::uint32_t index) {
  const auto found = std::ranges::find(tensors, index, &Reordered::index);
  return found == tensors.end() ? nullptr : &*found;
}

}  // namespace

const Reordered* Recast::input(std::uint32_t slot) const { return reordered_at(inputs, slot); }
const Reordered* Recast::output(std::uint32_t port) const { return reordered_at(outputs, port); }

AxisOrder Recaster::carried(std::uint32_t slot) const {
  if (slot >= node.inputs.size()) return {};
  const Port input = node.inputs[slot];
  const std::optional<Recast>& producer = earlier_[input.node];
  const Reordered* given =
      producer && producer->is_rooted ? producer->output(input.index) : nullptr;
  return given && std::ssize(given->order) == in(slot).rank() ? given->order : AxisOrder();
}

AxisOrder Recaster::choose_order(const Slots& slots, int rank) {
  AxisOrder best;
  for (const std::uint32_t slot : slots) {
    const AxisOrder order = carried(slot);
    if (std::ssize(order) == rank && (best.empty() || order == usual(rank))) best = order;
  }
  recast.is_rooted |= !best.empty();
  return best.empty() ? usual(rank) : best;
}

void Recaster::take(std::uint32_t slot, const AxisOrder& order) {
  if (!order.empty()) recast.inputs.push_back({slot, order, input_type_of(node, slot)});
}

void Recaster::give(std::uint32_t port, const AxisOrder& order) {
  if (!order.empty()) recast.outputs.push_back({port, order, output_type_of(node, port)});
}

bool Recaster::pick_rows_of(std::uint32_t slot, const AxisOrder& order, std::int64_t row_width) {
  if (order.empty()) return true;
  const Numbers wanted =
      row_width == 1 ? Numbers{std::ssize(order)} : Numbers{std::ssize(order), row_width};
  recast.edits.push_back({.slot = slot, .table = order, .row_width = row_width});
  return slot < node.inputs.size() && !contradict(in(slot).shape, wanted);
}

bool Recaster::map_axes_in(std::uint32_t slot, const AxisOrder& order, int rank) {
  if (order.empty()) return true;
  recast.edits.push_back({IndexEdit::Kind::kMapAxes, slot, places_in(order, rank)});
  const auto is_axis = [&](std::int64_t axis) {
    return axis == kUnknownNumber || (axis >= -rank && axis < rank);
  };
  return slot < node.inputs.size() &&
         std::ranges::all_of(in(slot).values.value_or(Numbers()), is_axis);
}

std::optional<Numbers> Recaster::checked_axes(std::optional<Numbers> axes, int rank) {
  if (!axes) return std::nullopt;
  for (std::int64_t& axis : *axes) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    if (axis < 0) axis += rank;
  }
  return axes;
}

Recasts find_recasts(const Graph& graph, const TensorTypes& types, Layout target) {
  Recasts recasts(graph.nodes.size());
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    RecastRule rule = image_rule_for(node.type);
    if (rule == nullptr) rule = array_rule_for(node.type);
    Recaster site(graph, types, recasts, id, target);
    if (rule == nullptr || node.is_compiled || !rule(site) || !is_safe(site)) continue;
    const Recast& recast = site.recast;
    if (recast.follows_its_inputs() || !recast.inputs.empty() || !recast.outputs.empty()) {
      recasts[id] = std::move(site.recast);
    }
  }
  return recasts;
}

bool has_one_output(const GraphNode& node) {
  return !contains(node.type, "BatchNorm") &&
         !equals_any(node.type,
                     {"Split", "SplitV", "Unpack", "IdentityN", "ShapeN", "Switch", "Merge"});
}

DataType index_type_of(const GraphNode& node) {
  for (const std::string_view key : {"Tidx", "Tpaddings", "Tcrops", "Tshape", "Index", "Tmultiples",
                                     "index_type", "Taxis", "Tdim", "Tperm", "out_type"}) {
    if (node.attributes.contains(key)) return node.data_type(key, DataType::kUnknown);
  }
  return DataType::kInt32;
}

}  // namespace opscope::graph
