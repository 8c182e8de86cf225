#include "graph/rewrite/node_list.h"

#include <fmt/format.h>

#include "base/text/text.h"

namespace opscope::graph {
namespace {

std::string node_named_in(std::string_view input) {
  return std::string(before_first(input.substr(input.starts_with('^') ? 1 : 0), ":"));
}

NewAttributes gather_attributes(DataType values, DataType indices) {
  return {{"Tparams", values}, {"Tindices", indices}, {"Taxis", DataType::kInt32}};
}

void apply_to_literal(const IndexEdit& edit, TensorType& literal) {
  Numbers& values = *literal.values;
  if (edit.kind == IndexEdit::Kind::kMapAxes) {
    for (std::int64_t& axis : values)
      axis = edit.table[axis < 0 ? axis + std::ssize(edit.table) : axis];
    return;
  }
  values.insert(values.end(), edit.added_rows * edit.row_width, edit.filler);
  values = pick_rows(values, edit.table, edit.row_width);
  literal.shape->front() = std::ssize(edit.table);
}

}  // namespace

TensorType int32_vector(Numbers values) {
  return {DataType::kInt32, Numbers{std::ssize(values)}, std::move(values)};
}

TensorType int32_scalar(std::int64_t value) {
  return {DataType::kInt32, Numbers(), Numbers{value}};
}

NodeList::NodeList(const Graph& graph) {
  for (const GraphNode& node : graph.nodes) {
    names_.insert(node.name);
    has_loops_ |= equals_any(node.type, {"Enter", "RefEnter"});
  }
}

std::string NodeList::reserve_name(const std::string& wish) {
  std::string name = wish;
  for (int number = 1; !names_.insert(name).second; ++number)
    name = fmt::format("{}_{}", wish, number);
  return name;
}

std::string NodeList::add_op(std::string_view type, const std::string& wish,
                             std::vector<std::string> inputs, NewAttributes attributes) {
  add({.name = reserve_name(wish),
       .type = std::string(type),
       .inputs = std::move(inputs),
       .attributes = std::move(attributes)});
  return edit_.nodes.back().name;
}

std::string NodeList::add_constant(const std::string& wish, const std::string& device,
                                   TensorType value, const std::string& beside) {
  Indices constant{.literal = std::move(value)};
  if (has_loops_) constant.controls = {"^" + node_named_in(beside)};
  return write(wish, device, constant);
}

std::string NodeList::write(const std::string& stem, const std::string& device,
                            const Indices& indices) {
  if (!indices.literal) return indices.tensor;
  std::string name = add_op("Const", stem, indices.controls,
                            {{"dtype", indices.literal->dtype}, {"value", *indices.literal}});
  edit_.nodes.back().device = device;
  return name;
}

std::string NodeList::add_with_constant(std::string_view type, const Addition& addition,
                                        TensorType value) {
  const std::string role = type == "Transpose" ? "perm" : type == "Reshape" ? "shape" : "dim";
  const std::string constant =
      add_constant(addition.name + "/" + role, addition.device, std::move(value), addition.input);
  add({.name = addition.name,
       .type = std::string(type),
       .device = addition.device,
       .inputs = {addition.input, constant},
       .attributes = {{"T", addition.dtype}, {"T" + role, DataType::kInt32}}});
  return addition.name;
}

std::string NodeList::add_gather(const Addition& addition, const Numbers& rows) {
  const auto& [name, device, dtype, input] = addition;
  const std::string picks = add_constant(name + "/rows", device, int32_vector(rows), input);
  const std::string axis = add_constant(name + "/axis", device, int32_scalar(0), input);
  add({.name = name,
       .type = "GatherV2",
       .device = device,
       .inputs = {input, picks, axis},
       .attributes = gather_attributes(dtype, DataType::kInt32)});
  return name;
}

// These nodes get no device: not every release has GPU kernels for small integers.
void NodeList::apply(const IndexEdit& edit, const std::string& stem, Indices& indices) {
  if (indices.literal) {
    apply_to_literal(edit, *indices.literal);
    return;
  }
  const DataType dtype = indices.dtype;
  std::string& tensor = indices.tensor;
  const auto constant = [&](std::string_view role, TensorType value) {
    return add_constant(fmt::format("{}/{}", stem, role), "", std::move(value), tensor);
  };
  if (edit.kind == IndexEdit::Kind::kMapAxes) {
    const std::int64_t rank = std::ssize(edit.table);
    const std::string from_zero =
        add_op("FloorMod", stem + "/from_zero",
               {tensor, constant("rank", {dtype, Numbers(), Numbers{rank}})}, {{"T", dtype}});
    tensor = add_op("GatherV2", stem,
                    {constant("places", {dtype, Numbers{rank}, edit.table}), from_zero,
                     constant("axis", int32_scalar(0))},
                    gather_attributes(dtype, dtype));
    return;
  }
  if (edit.added_rows > 0) {
    Numbers shape{edit.added_rows};
    if (edit.row_width > 1) shape.push_back(edit.row_width);
    const Numbers filler(edit.added_rows * edit.row_width, edit.filler);
    tensor = add_op(
        "ConcatV2", stem + "/filled",
        {tensor, constant("filler", {dtype, shape, filler}), constant("end", int32_scalar(0))},
        {{"N", std::int64_t{2}}, {"T", dtype}, {"Tidx", DataType::kInt32}});
  }
  tensor = add_gather({reserve_name(stem), "", dtype, tensor}, edit.table);
}

GraphEdit NodeList::finish(std::unordered_set<std::string> unless_read) && {
  for (const EditedNode& node : edit_.nodes) {
    for (const std::string& input : node.inputs) unless_read.erase(node_named_in(input));
  }
  std::erase_if(edit_.nodes,
                [&](const EditedNode& node) { return unless_read.contains(node.name); });
  return std::move(edit_);
}

}  // namespace opscope::graph
