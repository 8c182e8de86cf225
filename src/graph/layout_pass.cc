#include "graph/layout_pass.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text/text.h"
#include "graph/conversions.h"

// The optimizer wraps each node that it converts in transposes, and then drops the pairs that meet.
// A transpose's name depends on its neighbours at the time, so this takes the same steps in the
// same order, on a copy of the edges.
namespace opscope::graph {
namespace {

// The optimizer leaves smaller graphs alone.
constexpr size_t kFewestNodes = 4;

struct PassNode {
  enum class Kind : std::uint8_t {
    kOriginal,
    kEntry,
    kExit,
    kAdjustment,  // Of sizes or axes on their way into a converted node.
    kShapeExit,   // Of a converted node's shape, back into the model's order.
  };

  Kind kind = Kind::kOriginal;
  std::string name;
  OpFamily family = OpFamily::kUnconvertible;
  std::vector<Port> inputs;
  std::vector<Port> consumers;  // Each a node and which of its inputs.
  Port tensor;                  // Of an added node: the original tensor that it carries.
  int rank = 4;
  bool is_gone = false;
  Obstacle obstacle = Obstacle::kUnknown;
  std::uint32_t searched = 0;
};

using PassKind = PassNode::Kind;

class LayoutPass {
 public:
  LayoutPass(const Graph& graph, const TensorTypes& types, Layout target)
      : graph_(graph),
        types_(types),
        size_(static_cast<NodeId>(graph.nodes.size())),
        is_controlling_(size_),
        plan_{.target = target, .converted = std::vector<bool>(size_)} {
    for (const GraphNode& node : graph.nodes) {
      nodes_.push_back({.name = node.name, .family = family_of(node.type), .inputs = node.inputs});
      for (const NodeId control : node.controls) is_controlling_[control] = true;
    }
    for (NodeId id = 0; id < size_; ++id) {
      for (std::uint32_t slot = 0; const Port input : nodes_[id].inputs) {
        nodes_[input.node].consumers.push_back({id, slot++});
      }
    }
  }

  LayoutPlan run() && {
    if (size_ >= kFewestNodes) convert_all(is_sensitive);
    if (nodes_.size() > size_) {
      convert_all(is_agnostic);
      cancel_pairs();
      cancel_around_pads();
    }
    if (plan_.failure) {
      return {
          .target = plan_.target, .converted = std::vector<bool>(size_), .failure = plan_.failure};
    }
    describe();
    return std::move(plan_);
  }

 private:
  Layout source() const { return opposite(plan_.target); }
  Port original(Port port) const { return port.node < size_ ? port : nodes_[port.node].tensor; }
  int rank_of(Port port) const { return types_[original(port)].rank(); }

  void convert_all(bool (*is_wanted)(OpFamily)) {
    for (NodeId id = 0; id < size_ && !plan_.failure; ++id) {
      if (nodes_[id].family == OpFamily::kUnconvertible) nodes_[id].obstacle = Obstacle::kOpType;
      if (!is_wanted(nodes_[id].family)) continue;
      const Conversion conversion = decide(id);
      nodes_[id].obstacle = conversion.obstacle;
      if (conversion.obstacle == Obstacle::kUnknown) convert(id, conversion);
    }
  }

  Conversion decide(NodeId id) {
    const GraphNode& node = graph_.nodes[id];
    if (!runs_on_gpu(node)) return {Obstacle::kDevice};
    if (node.is_fetched || (nodes_[id].consumers.empty() && !is_controlling_[id])) {
      return {Obstacle::kFetched};
    }
    Conversion conversion = conversion_of(graph_, types_, id, source());
    if (conversion.obstacle != Obstacle::kUnknown) return conversion;
    const bool qualifies =
        is_sensitive(nodes_[id].family) ? has_source_format(id) : follows_region(id, conversion);
    return qualifies ? conversion : Conversion{Obstacle::kOtherInput};
  }

  bool has_source_format(NodeId id) const {
    const GraphNode& node = graph_.nodes[id];
    if (!is_floating(data_type_of(graph_, types_, id)) &&
        equals_any(node.type, {"Conv2D", "Conv2DBackpropInput", "Conv3D"}))
      return false;
    return node.has_channels_first() == (source() == Layout::kChannelsFirst) &&
           !contains(node.attribute("data_format").text, "VECT");
  }

  // Narrows a conversion by input to those that come from a region.
  bool follows_region(NodeId id, Conversion& conversion) {
    const auto is_from_outside = [&](std::uint32_t slot) {
      const Port input = nodes_[id].inputs[slot];
      const int rank = rank_of(input);
      const bool fits = nodes_[id].family == OpFamily::kIdentityN ? rank == 4 || rank == 5
                                                                  : rank == conversion.rank;
      return !fits || !reaches_exit({input.node});
    };
    if (nodes_[id].family == OpFamily::kMerge) {
      return std::ranges::none_of(conversion.transposed_inputs, is_from_outside);
    }
    if (!conversion.is_per_input) return reaches_exit(data_sources(id));
    for (Slots* slots : {&conversion.transposed_inputs, &conversion.transposed_outputs,
                         &conversion.permuted_outputs}) {
      std::erase_if(*slots, is_from_outside);
    }
    return !conversion.transposed_inputs.empty();
  }

  std::vector<NodeId> data_sources(NodeId id) const {
    std::vector<NodeId> sources;
    for (const std::uint32_t slot : data_inputs_of(graph_.nodes[id], nodes_[id].family)) {
      sources.push_back(nodes_[id].inputs[slot].node);
    }
    return sources;
  }

  // Searches upstream through agnostic ops. What a failed search saw stays ruled out until the
  // graph changes, which keeps a long chain linear.
  bool reaches_exit(std::vector<NodeId> open) {
    for (size_t next = 0; next < open.size(); ++next) {
      PassNode& node = nodes_[open[next]];
      if (node.kind == PassKind::kExit || node.kind == PassKind::kShapeExit) {
        ++search_;
        return true;
      }
      if (!is_agnostic(node.family) || std::exchange(node.searched, search_) == search_) continue;
      std::ranges::copy(data_sources(open[next]), std::back_inserter(open));
    }
    return false;
  }

  void connect(Port from, Port consumer) {
    Port& input = nodes_[consumer.node].inputs[consumer.index];
    std::erase(nodes_[input.node].consumers, consumer);
    input = from;
    nodes_[from.node].consumers.push_back(consumer);
  }

  // Puts a new node on the edge that ends at `consumer`.
  void insert(PassKind kind, std::string name, int rank, Port consumer) {
    const Port from = nodes_[consumer.node].inputs[consumer.index];
    const auto id = static_cast<NodeId>(nodes_.size());
    nodes_.push_back({.kind = kind,
                      .name = std::move(name),
                      .inputs = {from},
                      .tensor = original(from),
                      .rank = rank});
    nodes_[from.node].consumers.push_back({id, 0});
    connect({id, 0}, consumer);
  }

  static std::string suffix(std::string_view op, Layout into, int rank) {
    return fmt::format("{}{}To{}-LayoutOptimizer", op, name_of(opposite(into), rank),
                       name_of(into, rank));
  }

  void insert_after(Port output, PassKind kind, int rank) {
    std::vector<Port> consumers = nodes_[output.node].consumers;
    std::erase_if(consumers, [&](Port to) { return nodes_[to.node].inputs[to.index] != output; });
    std::ranges::sort(consumers, {}, [&](Port to) {
      return std::pair<std::string_view, std::uint32_t>(nodes_[to.node].name, to.index);
    });
    const std::string end =
        suffix(kind == PassKind::kExit ? "Transpose" : "DataFormatVecPermute", source(), rank);
    for (size_t k = 0; k < consumers.size(); ++k) {
      insert(kind, fmt::format("{}-{}-{}-{}", nodes_[output.node].name, output.index, k, end), rank,
             consumers[k]);
    }
  }

  void convert(NodeId id, const Conversion& conversion) {
    const std::string& name = graph_.nodes[id].name;
    const auto rank_at = [&](std::uint32_t slot) {
      return conversion.is_per_input ? rank_of(nodes_[id].inputs[slot]) : conversion.rank;
    };
    for (const std::uint32_t slot : conversion.transposed_inputs) {
      const int rank = rank_at(slot);
      const int found = rank_of(nodes_[id].inputs[slot]);
      std::string added =
          fmt::format("{}-{}-{}", name, slot, suffix("Transpose", plan_.target, rank));
      if (found >= 0 && found != rank) {
        plan_.failure = {id,
                         fmt::format("Size of values {} does not match size of permutation {} @ "
                                     "fanin shape in{}",
                                     found, rank, added)};
        return;
      }
      insert(PassKind::kEntry, std::move(added), rank, {id, slot});
    }
    for (const std::uint32_t slot : conversion.adjusted_inputs) {
      insert(PassKind::kAdjustment, fmt::format("{}-{}-DataFormat", name, slot), 1, {id, slot});
    }
    for (const std::uint32_t port : conversion.transposed_outputs) {
      insert_after({id, port}, PassKind::kExit, rank_at(port));
    }
    for (const std::uint32_t port : conversion.permuted_outputs) {
      insert_after({id, port}, PassKind::kShapeExit, rank_at(port));
    }
    plan_.converted[id] = true;
    ++search_;
  }

  // Its consumers read its input instead.
  void remove(NodeId id) {
    const Port from = nodes_[id].inputs.front();
    for (const Port consumer : std::vector<Port>(nodes_[id].consumers)) connect(from, consumer);
    std::erase(nodes_[from.node].consumers, Port{id, 0});
    nodes_[id].is_gone = true;
  }

  void cancel_pairs() {
    for (NodeId id = size_; id < nodes_.size(); ++id) {
      const NodeId before = nodes_[id].inputs.front().node;
      if (nodes_[id].kind != PassKind::kEntry || nodes_[before].kind != PassKind::kExit) continue;
      remove(id);
      remove(before);
    }
  }

  // Empty unless the node is a transpose with a constant permutation.
  Numbers permutation_of(NodeId id) const {
    const PassNode& node = nodes_[id];
    if (node.is_gone) return {};
    if (node.kind == PassKind::kEntry) return permutation_into(plan_.target, node.rank);
    if (node.kind == PassKind::kExit) return permutation_into(source(), node.rank);
    if (id >= size_ || graph_.nodes[id].type != "Transpose" || !has_literal(id)) return {};
    return types_[node.inputs[1]].values.value_or(Numbers());
  }

  bool has_literal(NodeId id) const {
    const std::vector<Port>& inputs = nodes_[id].inputs;
    return inputs.size() > 1 && inputs[1].node < size_ &&
           graph_.nodes[inputs[1].node].type == "Const";
  }

  // A Pad between inverse transposes pads in the outer layout instead.
  void cancel_around_pads() {
    for (NodeId pad = 0; pad < size_; ++pad) {
      if (!equals_any(graph_.nodes[pad].type, {"Pad", "PadV2"}) || !has_literal(pad)) continue;
      const std::vector<Port> consumers = nodes_[pad].consumers;
      const NodeId before = nodes_[pad].inputs[0].node;
      const Numbers first = permutation_of(before);
      const auto undoes_it = [&](Port after) {
        return are_inverse(first, permutation_of(after.node));
      };
      if (consumers.empty() || nodes_[before].consumers.size() != 1 ||
          nodes_[nodes_[pad].inputs[1].node].consumers.size() != 1 ||
          !std::ranges::all_of(consumers, undoes_it)) {
        continue;
      }
      if (before >= size_ || consumers.front().node >= size_) plan_.converted[pad] = true;
      remove(before);
      for (const Port after : consumers) remove(after.node);
    }
  }

  void describe() {
    using Role = FlowNode::Role;
    plan_.flow.resize(nodes_.size());
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      const PassNode& node = nodes_[id];
      if (node.is_gone && id < size_) plan_.cancelled.push_back(id);
      if (node.is_gone || node.kind == PassKind::kAdjustment || node.kind == PassKind::kShapeExit)
        continue;
      FlowNode& described = plan_.flow[id];
      described = {.name = node.name,
                   .type = id < size_ ? graph_.nodes[id].type : "Transpose",
                   .obstacle = node.obstacle};
      for (const Port input : node.inputs) described.inputs.push_back(input.node);
      if (id < size_) {
        described.role = plan_.converted[id] ? Role::kInside : Role::kOutside;
        described.flattens = flattens(id);
        continue;
      }
      const bool enters = node.kind == PassKind::kEntry;
      described.role = enters ? Role::kEntry : Role::kExit;
      plan_.transposes.push_back({node.name, node.tensor, enters, node.rank,
                                  node.consumers.empty() ? Port{id, 0} : node.consumers.front()});
    }
  }

  // A dense layer over the channels reshapes to rank 2 as well, but keeps the last axis.
  bool flattens(NodeId id) const {
    const GraphNode& node = graph_.nodes[id];
    if (node.inputs.empty()) return false;
    const TensorType& before = types_[node.inputs.front()];
    const TensorType& after = types_[{id, 0}];
    if (before.rank() < 3 || after.rank() < 0 || after.rank() > 2) return false;
    return node.type != "Reshape" || after.dim(-1) != before.dim(-1) || after.dim(-1) < 0;
  }

  const Graph& graph_;
  const TensorTypes& types_;
  NodeId size_;
  std::vector<PassNode> nodes_;
  std::vector<bool> is_controlling_;
  std::uint32_t search_ = 1;
  LayoutPlan plan_;
};

}  // namespace

bool are_inverse(const Numbers& first, const Numbers& second) {
  if (first.empty() || first.size() != second.size()) return false;
  for (std::int64_t axis = 0; const std::int64_t from : second) {
    if (from < 0 || from >= std::ssize(first) || first[static_cast<size_t>(from)] != axis++)
      return false;
  }
  return true;
}

Numbers permutation_into(Layout layout, int rank) {
  Numbers order;
  for (const char letter : name_of(layout, rank)) {
    order.push_back(static_cast<std::int64_t>(name_of(opposite(layout), rank).find(letter)));
  }
  return order;
}

bool runs_on_gpu(const GraphNode& node) {
  return !node.is_compiled &&
         !contains_any(to_lower(node.device), {"cpu:", "tpu:", ":cpu", ":tpu"});
}

DataType data_type_of(const Graph& graph, const TensorTypes& types, NodeId node) {
  return graph.nodes[node].data_type("T", types[{node, 0}].dtype);
}

Layout choose_target(const Graph& graph, const TensorTypes& types, const TargetGpu& gpu) {
  std::vector<DataType> forward;
  bool trains_in_float = false;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    if (!runs_on_gpu(node) || !starts_with_any(node.type, {"Conv2D", "Conv3D"})) continue;
    const DataType type = data_type_of(graph, types, id);
    if (!contains(node.type, "Backprop")) {
      forward.push_back(type);
    } else if (type == DataType::kFloat) {
      trains_in_float = true;
    }
  }
  const auto prefer_last = std::ranges::count_if(forward, [&](DataType type) {
    return gpu.has_tensor_cores_for(type) && (type != DataType::kFloat || !trains_in_float);
  });
  return prefer_last > 0 && 2 * prefer_last >= std::ssize(forward) ? Layout::kChannelsLast
                                                                   : Layout::kChannelsFirst;
}

LayoutPlan plan_layout(const Graph& graph, const TensorTypes& types, const TargetGpu& gpu) {
  return LayoutPass(graph, types, choose_target(graph, types, gpu)).run();
}

}  // namespace opscope::graph
