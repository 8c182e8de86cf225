#include "graph/rewrite/layout_choice.h"

#include <algorithm>
#include <map>

#include "base/text/text.h"

namespace opscope::graph {
namespace {

// For a size that nothing tells: that of a feature map in the middle of a network.
constexpr std::int64_t kGuessedSize = 32;
// Each outweighs any number of the one before.
constexpr Int128 kCostOfLostFusion = 1;
constexpr Int128 kCostPerTranspose = kCostOfLostFusion << 24;
constexpr Int128 kCostPerByte = kCostPerTranspose << 24;
// No device holds more, and sums of these cannot overflow.
constexpr Int128 kMostWeighedBytes = Int128{1} << 50;

// What the readers of one tensor need.
struct Demand {
  std::vector<SwitchId> as_is_when_off;
  std::map<AxisOrder, std::vector<SwitchId>> reordered_when_on;
  DataType dtype = DataType::kUnknown;
};

class ChoiceBuilder {
 public:
  ChoiceBuilder(const Graph& graph, const Recasts& recasts, const TensorTypes& sizes)
      : graph_(graph), recasts_(recasts), sizes_(sizes), is_constant_(find_constants(graph)) {}

  LayoutChoice build() && {
    for (const std::optional<Recast>& recast : recasts_) add_switches(recast);
    for (NodeId id = 0; id < graph_.nodes.size(); ++id) add_demands(id);
    for (const auto& [tensor, demand] : demands_) add_penalties(tensor, demand);
    return std::move(choice_);
  }

 private:
  void add_switches(const std::optional<Recast>& recast) {
    LayoutChoice::Switches& switches = choice_.by_node.emplace_back();
    if (!recast || recast->follows_its_inputs()) return;
    switches.inputs = recast->kind == Recast::Kind::kRequired ? kAlwaysOn : choice_.switches++;
    switches.outputs =
        recast->kind == Recast::Kind::kTransposes ? choice_.switches++ : switches.inputs;
  }

  // TensorFlow joins these to the convolution or batch norm before them, but not past a transpose.
  bool fuses_with_its_input(const GraphNode& node) const {
    return equals_any(node.type, {"Relu", "Relu6", "Elu", "LeakyRelu"}) && !node.inputs.empty() &&
           choice_.by_node[node.inputs.front().node].outputs == kAlwaysOn;
  }

  void add_demands(NodeId id) {
    const GraphNode& node = graph_.nodes[id];
    const std::optional<Recast>& recast = recasts_[id];
    const SwitchId own = choice_.by_node[id].inputs;
    if (node.is_fetched) demands_[{id, 0}].as_is_when_off.push_back(kAlwaysOff);
    if (recast && recast->follows_its_inputs()) return;
    for (std::uint32_t slot = 0; slot < node.inputs.size(); ++slot) {
      Demand& demand = demands_[node.inputs[slot]];
      const Reordered* wanted = recast ? recast->input(slot) : nullptr;
      const int rank = sizes_[node.inputs[slot]].rank();
      // An operand of lower rank is widened from the model's order.
      const bool can_do_without =
          wanted != nullptr && (rank < 0 || rank >= std::ssize(wanted->order));
      demand.as_is_when_off.push_back(can_do_without ? own : kAlwaysOff);
      if (wanted == nullptr) continue;
      demand.reordered_when_on[wanted->order].push_back(own);
      demand.dtype = wanted->dtype;
    }
    if (recast && fuses_with_its_input(node)) {
      choice_.penalties.push_back({kCostOfLostFusion, {kAlwaysOn}, {own}});
    }
    if (recast && recast->kind == Recast::Kind::kDissolves) {
      const bool leaves = recast->outputs.empty();
      const Reordered& image = leaves ? recast->inputs.front() : recast->outputs.front();
      const Port tensor = leaves ? node.inputs.front() : Port{id, 0};
      choice_.penalties.push_back(
          {cost_of(tensor, image.dtype, {}, image.order), {kAlwaysOn}, {own}});
    }
  }

  Int128 cost_of(Port tensor, DataType dtype, const AxisOrder& from, const AxisOrder& to) const {
    const size_t rank = std::max(from.size(), to.size());
    Numbers sizes = sizes_[tensor].shape.value_or(Numbers(rank, kUnknownNumber));
    if (sizes.size() > rank) sizes.assign(rank, kUnknownNumber);
    sizes.insert(sizes.begin(), rank - sizes.size(), 1);
    if (is_constant_[tensor.node] || moves_no_elements(sizes, from, to)) return kCostPerTranspose;
    Int128 bytes = bytes_of(dtype);
    for (const std::int64_t size : sizes) {
      bytes = std::min(bytes * (size < 0 ? kGuessedSize : size), kMostWeighedBytes);
    }
    return bytes * kCostPerByte + kCostPerTranspose;
  }

  void add_penalties(Port tensor, const Demand& demand) {
    const std::optional<Recast>& recast = recasts_[tensor.node];
    const Reordered* given = recast ? recast->output(tensor.index) : nullptr;
    const SwitchId writer = choice_.by_node[tensor.node].outputs;
    std::vector<Penalty>& penalties = choice_.penalties;
    if (given) {
      penalties.push_back(
          {cost_of(tensor, given->dtype, given->order, {}), {writer}, demand.as_is_when_off});
    }
    for (const auto& [order, readers] : demand.reordered_when_on) {
      Int128 cost = cost_of(tensor, demand.dtype, {}, order);
      const bool is_given = given != nullptr && given->order == order;
      // A third order is made from whichever the writer gives, so this takes the dearer.
      if (given && !is_given && given->order.size() == order.size())
        cost = std::max(cost, cost_of(tensor, demand.dtype, given->order, order));
      penalties.push_back({cost, readers, {is_given ? writer : kAlwaysOff}});
    }
  }

  const Graph& graph_;
  const Recasts& recasts_;
  const TensorTypes& sizes_;
  std::vector<bool> is_constant_;
  std::map<Port, Demand> demands_;
  LayoutChoice choice_;
};

}  // namespace

LayoutChoice LayoutChoice::of(const Graph& graph, const Recasts& recasts,
                              const TensorTypes& sizes) {
  return ChoiceBuilder(graph, recasts, sizes).build();
}

}  // namespace opscope::graph
