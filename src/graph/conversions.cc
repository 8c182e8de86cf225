#include "graph/conversions.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text/text.h"

namespace opscope::graph {
namespace {

using enum OpFamily;

Slots slots_between(size_t first, size_t end) {
  Slots slots(std::max(first, end) - first);
  std::iota(slots.begin(), slots.end(), static_cast<std::uint32_t>(first));
  return slots;
}

Conversion blocked_by(Obstacle obstacle) { return {.obstacle = obstacle}; }

class Converter {
 public:
  Converter(const Graph& graph, const TensorTypes& types, NodeId id, Layout source)
      : graph_(graph), types_(types), id_(id), node_(graph.nodes[id]), source_(source) {}

  Conversion sensitive(OpFamily family) const {
    const int rank = contains(node_.type, "3D") ? 5 : 4;
    switch (family) {
      case kImage:
      case kBiasAdd:
        return image(output_rank(), {0}, {}, {0});
      case kBiasAddGrad:
        return image(input(0).rank(), {0}, {}, {});
      case kAvgPoolGrad:
        return exactly(4, input(1).rank(), {1}, {0}, {0});
      case kFilterGrad:
        return exactly(rank, output_rank(), {0, 2}, {}, {});
      case kInputGrad:
        if (rank == 4 && input(0).rank() != 1) return blocked_by(Obstacle::kRank);
        return exactly(rank, output_rank(), {2}, {0}, {0});
      case kBatchNormEx:
        return exactly(4, output_rank(), node_.inputs.size() == 6 ? Slots{0, 5} : Slots{0}, {},
                       {0});
      case kBatchNormGrad:
        if (node_.number("is_training", 1) == 0) return blocked_by(Obstacle::kFrozenBatchNorm);
        return image(output_rank(), {0, 1}, {}, {0});
      case kMaxPoolV2:
        return exactly(4, input(0).rank(), {0}, {1, 2}, {0});

      case kMaxPoolGrad:
        return exactly(4, output_rank(), {0, 1, 2}, {}, {0});
      default:
        return exactly(4, output_rank(), {0, 1, 2}, {3, 4}, {0});
    }
  }

  Conversion agnostic(OpFamily family) const {
    const Slots data = data_inputs_of(node_, family);
    const Slots all_outputs = slots_between(0, types_.outputs(id_).size());
    switch (family) {
      case kBinary:
        return binary();
      case kConcat:
        return image(output_rank(), data, {node_.type == "Concat" ? 0 : last_input()}, {0});
      case kReduce:
        return reduction();
      case kPad:
        return if_constants_are({1}, {4, 2}, exactly(4, output_rank(), {0}, {1}, {0}));
      case kSlice:
        return if_constants_are({1, 2}, {output_rank()}, image(output_rank(), {0}, {1, 2}, {0}));
      case kStridedSlice:
        return strided_slice();
      case kSplit:
      case kSplitV:
        return image(output_rank(), data, {family == kSplit ? 0U : 2U}, all_outputs);
      case kSqueeze:
        return squeeze();
      case kSelect:
        return select();
      case kShape:
        return {.obstacle = image(input(0).rank(), {0}, {}, {}).obstacle,
                .rank = input(0).rank(),
                .transposed_inputs = {0},
                .permuted_outputs = {0}};
      case kShapeN:
        return {.obstacle = image(input(0).rank(), {0}, {}, {}).obstacle,
                .rank = input(0).rank(),
                .transposed_inputs = data,
                .permuted_outputs = data,
                .is_per_input = true};
      case kIdentityN:
        return {.transposed_inputs = data, .transposed_outputs = data, .is_per_input = true};
      case kFill:
        return if_constants_are({0}, {4}, exactly(4, output_rank(), {}, {0}, {0}));
      case kTile:
        return if_constants_are({1}, {4}, exactly(4, output_rank(), {0}, {1}, {0}));
      case kReverse:
        return exactly(4, output_rank(), {0}, {1}, {0});
      case kMerge:
        return image(input(0).rank(), data, {}, {0});
      case kSwitch:
        return image(input(0).rank(), {0}, {}, all_outputs);
      default:
        return image(output_rank(), data, {}, {0});
    }
  }

 private:
  const TensorType& input(size_t slot) const { return types_.input(node_, slot); }
  int output_rank() const { return types_[{id_, 0}].rank(); }
  std::uint32_t last_input() const { return static_cast<std::uint32_t>(node_.inputs.size() - 1); }

  // The optimizer looks only at a Const that feeds the node directly.
  const TensorType* literal(size_t slot) const {
    if (slot >= node_.inputs.size() || graph_.nodes[node_.inputs[slot].node].type != "Const") {
      return nullptr;
    }
    return &input(slot);
  }

  Conversion image(int rank, Slots transposed, Slots adjusted, Slots outputs) const {
    const auto is_missing = [&](std::uint32_t slot) { return slot >= node_.inputs.size(); };
    if ((rank != 4 && rank != 5) || std::ranges::any_of(transposed, is_missing) ||
        std::ranges::any_of(adjusted, is_missing)) {
      return blocked_by(Obstacle::kRank);
    }
    return {.rank = rank,
            .transposed_inputs = std::move(transposed),
            .adjusted_inputs = std::move(adjusted),
            .transposed_outputs = std::move(outputs)};
  }

  Conversion exactly(int wanted, int rank, Slots transposed, Slots adjusted, Slots outputs) const {
    return image(rank == wanted ? rank : -1, std::move(transposed), std::move(adjusted),
                 std::move(outputs));
  }

  Conversion if_constants_are(const Slots& slots, const Numbers& shape,
                              Conversion conversion) const {
    const auto fits = [&](std::uint32_t slot) {
      return !literal(slot) || literal(slot)->shape == shape;
    };
    const bool is_decided = conversion.obstacle != Obstacle::kUnknown;
    return is_decided || std::ranges::all_of(slots, fits) ? std::move(conversion)
                                                          : blocked_by(Obstacle::kAxes);
  }

  Conversion binary() const {
    const int rank = output_rank();
    Slots images;
    Slots vectors;
    for (const std::uint32_t slot : {0, 1}) {
      const int operand = input(slot).rank();
      if (operand != rank && operand != 0 && operand != 1)
        return blocked_by(Obstacle::kOperandRank);
      if (operand != 0) (operand == 1 ? vectors : images).push_back(slot);
    }
    if (node_.type == "Add" && input(0).dtype == DataType::kString)
      return blocked_by(Obstacle::kOpType);
    return image(rank, images, vectors, {0});
  }

  // Whether `axes` are just those that the letters name. 'S' stands for all the spatial ones.
  bool are_axes(const Numbers& axes, int rank, std::string_view letters) const {
    std::set<std::int64_t> named;
    const std::string_view format = name_of(source_, rank);
    for (int axis = 0; axis < rank; ++axis) {
      const char letter = format[static_cast<size_t>(axis)];
      if (letters.find(letter == 'N' || letter == 'C' ? letter : 'S') != std::string_view::npos) {
        named.insert(axis);
      }
    }
    return axes.size() == named.size() && std::ranges::all_of(axes, [&](std::int64_t axis) {
             return named.contains(axis < 0 ? axis + rank : axis);
           });
  }

  Conversion reduction() const {
    const int rank = input(0).rank();
    const bool keeps_axes = node_.number("keep_dims") != 0;
    Conversion conversion = image(rank, {0}, {1}, keeps_axes ? Slots{0} : Slots{});
    if (keeps_axes || conversion.obstacle != Obstacle::kUnknown) return conversion;
    // What remains must be in the same order in either layout.
    if (const TensorType* axes = literal(1); axes && axes->rank() == 1 && axes->values) {
      for (const std::string_view letters : {"NSC", "SC", "NS", "S", "C"}) {
        if (are_axes(*axes->values, rank, letters)) return conversion;
      }
    }
    return blocked_by(Obstacle::kAxes);
  }

  Conversion squeeze() const {
    const TensorType& squeezed = input(0);
    const int height = source_ == Layout::kChannelsLast ? 1 : 2;
    const Numbers& axes = node_.attribute("squeeze_dims").numbers;
    const bool fits = squeezed.rank() == 4 && squeezed.dim(height) == 1 &&
                      squeezed.dim(height + 1) == 1 && (output_rank() == 1 || output_rank() == 2) &&
                      (axes.empty() || are_axes(axes, 4, output_rank() == 2 ? "S" : "NS"));
    return fits ? image(4, {0}, {}, {}) : blocked_by(Obstacle::kAxes);
  }

  Conversion strided_slice() const {
    for (const std::string_view mask : {"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
      if (node_.number(mask) != 0) return blocked_by(Obstacle::kAxes);
    }
    return if_constants_are({1, 2, 3}, {4}, image(output_rank(), {0}, {1, 2, 3}, {0}));
  }

  // The branches are transposed whatever their rank, which is how a dropout fails the whole pass.
  Conversion select() const {
    const int condition = input(0).rank();
    if (condition != 0 && condition != 1 && condition != 4)
      return blocked_by(Obstacle::kOperandRank);
    return exactly(4, output_rank(), condition == 4 ? Slots{0, 1, 2} : Slots{1, 2}, {}, {0});
  }

  const Graph& graph_;
  const TensorTypes& types_;
  NodeId id_;
  const GraphNode& node_;
  Layout source_;
};

}  // namespace

Conversion conversion_of(const Graph& graph, const TensorTypes& types, NodeId id, Layout source) {
  const OpFamily family = family_of(graph.nodes[id].type);
  if (family == kUnconvertible) return blocked_by(Obstacle::kOpType);
  const Converter converter(graph, types, id, source);
  return is_sensitive(family) ? converter.sensitive(family) : converter.agnostic(family);
}

Slots data_inputs_of(const GraphNode& node, OpFamily family) {
  const size_t count = node.inputs.size();
  switch (family) {
    case kSplit:
      return slots_between(1, std::min<size_t>(count, 2));
    case kBinary:
    case kUnaryGrad:
    case kTernary:
    case kSelect:
    case kShapeN:
    case kIdentityN:
    case kAddN:
    case kMerge:
      return slots_between(0, count);
    case kConcat:
      return node.type == "Concat" ? slots_between(1, count)
                                   : slots_between(0, std::max<size_t>(count, 1) - 1);
    default:
      return slots_between(0, std::min<size_t>(count, 1));
  }
}

}  // namespace opscope::graph
