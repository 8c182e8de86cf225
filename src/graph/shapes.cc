#include "graph/shapes.h"

#include <algorithm>
#include <unordered_map>

#include "base/text/text.h"
#include "graph/conversions.h"
#include "graph/shape_rules.h"

namespace opscope::graph {
namespace {

using shape_rules::Outputs;
using shape_rules::Site;

const TensorType kUnknownTensor;

const Attribute& first_attribute_of(const Operation& node, Words keys) {
  const auto* found = std::ranges::find_if(
      keys, [&](std::string_view key) { return node.attributes.contains(key); });
  return node.attribute(found == keys.end() ? "" : *found);
}

// For inputs, variables and any op with no rule. A variable's handle stands for its value.
Outputs as_declared(const Site& site) {
  const std::vector<DataType>& types =
      first_attribute_of(site.node, {"_handle_dtypes", "output_types", "component_types", "dtypes",
                                     "dtype", "Tout", "out_type", "tensor_type", "T"})
          .types;
  const std::vector<Shape>& shapes =
      first_attribute_of(site.node, {"_handle_shapes", "output_shapes", "shapes", "shape"}).shapes;
  Outputs outputs(std::max(types.size(), shapes.size()));
  for (size_t i = 0; i < types.size(); ++i) outputs[i].dtype = types[i];
  for (size_t i = 0; i < shapes.size(); ++i) outputs[i].shape = shapes[i];
  return outputs;
}

// Nothing for an op that has no rule.
std::optional<Outputs> infer_by_rule(const Site& site) {
  static const auto kByType = [] {
    std::unordered_map<std::string_view, Outputs (*)(const Site&)> by_type;
    for (const auto rules :
         {shape_rules::array_rules(), shape_rules::math_rules(), shape_rules::image_rules()}) {
      for (const auto& [types, infer] : rules) {
        for (const std::string_view type : split(types, " ")) by_type[type] = infer;
      }
    }
    return by_type;
  }();
  if (const auto rule = kByType.find(site.node.type); rule != kByType.end())
    return rule->second(site);
  switch (family_of(site.node.type)) {
    case OpFamily::kUnary:
      return shape_rules::unary(site);
    case OpFamily::kBinary:
      return shape_rules::binary(site);
    case OpFamily::kReduce:
      return shape_rules::reduce(site);
    default:
      return std::nullopt;
  }
}

// What Python knew when it built the graph fills the gaps.
void add_recorded_shapes(const Operation& node, Outputs& outputs) {
  const std::vector<Shape>& recorded = node.attribute("_output_shapes").shapes;
  outputs.resize(std::max(outputs.size(), recorded.size()));
  for (size_t i = 0; i < recorded.size(); ++i) {
    outputs[i].shape = shape_rules::combine(std::move(outputs[i].shape), recorded[i]);
  }
}

// Attributes such as `shape` mean what they say only in ops that bring data in. A loop can change
// a tensor's shape, and a Bitcast its rank.
bool has_certain_shapes(const Graph& graph, const GraphNode& node, bool has_rule) {
  if (!has_rule) {
    return is_graph_input(node) ||
           equals_any(node.type, {"VarHandleOp", "Variable", "VariableV2", "_Arg"});
  }
  return node.type != "Bitcast" && std::ranges::none_of(node.inputs, [&](Port input) {
           return graph.nodes[input.node].type.ends_with("NextIteration");
         });
}

// One of the two is wrong, and nothing says which.
void forget_contradictions(const Operation& node, Outputs& outputs) {
  const std::vector<Shape>& recorded = node.attribute("_output_shapes").shapes;
  for (size_t i = 0; i < std::min(recorded.size(), outputs.size()); ++i) {
    if (contradict(outputs[i].shape, recorded[i])) outputs[i] = {outputs[i].dtype};
  }
}

// A function's arguments are placeholders only until it is instantiated.
bool is_fed(const Operation& node) {
  return node.type == "Placeholder" && !node.attributes.contains("_user_specified_name") &&
         node.attribute("dtype").types != std::vector{DataType::kResource};
}

// The inputs that an op's shape function requires to have the rank of its output.
std::vector<std::uint32_t> inputs_of_same_rank(const GraphNode& node) {
  if (node.type == "Conv2DBackpropInput") return {2};
  if (node.type == "Bitcast") return {};
  if (equals_any(node.type, {"ResizeBilinearGrad", "ResizeBicubicGrad"})) return {1};
  if (starts_with_any(node.type, {"LRN", "Resize", "Transpose", "AvgPool3D", "MaxPool3D"}))
    return {0};
  switch (const OpFamily family = family_of(node.type)) {
    case OpFamily::kImage:
    case OpFamily::kMaxPoolV2:
    case OpFamily::kMaxPoolGrad:
    case OpFamily::kMaxPoolGradV2:
    case OpFamily::kUnary:
    case OpFamily::kPad:
    case OpFamily::kSlice:
    case OpFamily::kTile:
      return {0};
    case OpFamily::kBatchNormGrad:
      return {0, 1};
    case OpFamily::kUnaryGrad:
    case OpFamily::kAddN:
      return data_inputs_of(node, family);
    default:
      return node.type == "Select" ? Slots{1, 2} : Slots();
  }
}

// Grappler lets what a consumer requires of a tensor count for its producer, and for the unary ops
// that share its shape. It does not infer again from that.
void share_required_ranks(const Graph& graph, std::vector<Outputs>& outputs) {
  const auto give_rank = [&](Port from, Port to) {
    if (from.index >= outputs[from.node].size() || to.index >= outputs[to.node].size()) return;
    Shape& shape = outputs[to.node][to.index].shape;
    if (!shape) shape = shape_rules::unknown_sizes(outputs[from.node][from.index].rank());
  };
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const GraphNode& node = graph.nodes[id];
    for (const std::uint32_t slot : inputs_of_same_rank(node)) {
      if (slot < node.inputs.size()) give_rank({id, 0}, node.inputs[slot]);
    }
  }
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    const OpFamily family = family_of(node.type);
    if (!node.inputs.empty() && node.type != "Bitcast" &&
        (family == OpFamily::kUnary || family == OpFamily::kUnaryGrad ||
         family == OpFamily::kAddN)) {
      give_rank(node.inputs.front(), {id, 0});
    }
  }
}

// A node of twenty bytes can claim thousands of outputs. Real ones are nearly all read.
class OutputBudget {
 public:
  explicit OutputBudget(const Graph& graph) {
    for (const GraphNode& node : graph.nodes) left_ += kEach * (1 + std::ssize(node.inputs));
  }

  bool admits(const Operation& node) {
    const std::int64_t claimed = std::max(
        {node.number("num"), node.number("num_split"), node.number("num_outs"), std::int64_t{0}});
    if (claimed > left_) return false;
    left_ -= claimed;
    return true;
  }

 private:
  static constexpr std::int64_t kEach = 8;
  std::int64_t left_ = 8192;
};

void discard_nonsense(TensorType& tensor) {
  if (tensor.rank() > shape_rules::kHighestRank) tensor.shape.reset();
  if (tensor.shape) {
    std::ranges::replace_if(
        *tensor.shape, [](std::int64_t size) { return size < 0; }, kUnknownNumber);
  }
  if (tensor.values && (tensor.elements() != std::ssize(*tensor.values) ||
                        std::ssize(*tensor.values) > kMostTrackedValues)) {
    tensor.values.reset();
  }
}

}  // namespace

bool is_graph_input(const Operation& node) {
  return starts_with_any(node.type, {"Placeholder", "IteratorGetNext", "QueueDequeue"}) ||
         (node.type == "_Arg" && !node.attributes.contains("_handle_shapes"));
}

TensorTypes::TensorTypes(const Graph& graph, const InputSizes& sizes)
    : outputs_(graph.nodes.size()) {
  OutputBudget budget(graph);
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    if (!budget.admits(node)) continue;
    std::optional<Outputs> inferred = infer_by_rule({node, *this});
    // Grappler has a rule for every op that has none here, bar those that run Python.
    const bool uses_record = !sizes.as_grappler || (!inferred && !contains(node.type, "PyFunc"));
    Outputs outputs = inferred ? std::move(*inferred) : as_declared({node, *this});
    if (sizes.only_certain && !has_certain_shapes(graph, node, inferred.has_value()))
      outputs.clear();
    if (uses_record) add_recorded_shapes(node, outputs);
    if (sizes.only_certain) forget_contradictions(node, outputs);
    if (sizes.as_grappler && is_fed(node) && !outputs.empty()) outputs.front().shape.reset();
    if (sizes.as_grappler && !sizes.is_folded && node.type == "Range")
      outputs.front().values.reset();
    apply(sizes, node, outputs);
    for (TensorType& output : outputs) discard_nonsense(output);
    outputs_[id] = std::move(outputs);
  }
  if (sizes.as_grappler || sizes.only_certain) share_required_ranks(graph, outputs_);
}

void TensorTypes::apply(const InputSizes& sizes, const GraphNode& node, Outputs& outputs) {
  if (const auto given = sizes.shapes.find(node.name); given != sizes.shapes.end()) {
    outputs.resize(std::max<size_t>(outputs.size(), 1));
    outputs.front().shape = given->second;
  }
  if (!sizes.batch || !is_graph_input(node)) return;
  for (TensorType& output : outputs) {
    if (output.rank() < 1 || output.dim(0) >= 0) continue;
    output.shape->front() = *sizes.batch;
    used_batch_ = true;
  }
}

const TensorType& TensorTypes::input(const GraphNode& node, size_t slot) const {
  return slot < node.inputs.size() ? (*this)[node.inputs[slot]] : kUnknownTensor;
}

const TensorType& TensorTypes::operator[](Port port) const {
  const Outputs& outputs = outputs_[port.node];
  return port.index < outputs.size() ? outputs[port.index] : kUnknownTensor;
}

}  // namespace opscope::graph
