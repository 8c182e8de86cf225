#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "base/text/text.h"
#include "graph/rewrite/recaster.h"

// Ops that work in any order of axes, once the axes and sizes that they are given follow it.
namespace opscope::graph {
namespace {

// The commonest case: these inputs and the first output have one order. Empty if there is none.
AxisOrder carry_through(Recaster& site, const Slots& slots, int rank) {
  AxisOrder order = site.choose_order(slots, rank);
  for (const std::uint32_t slot : slots) {
    if (site.in(slot).rank() != rank) return {};
    site.take(slot, order);
  }
  site.give(0, order);
  return order;
}

Slots all_slots_of(const GraphNode& node) { return data_inputs_of(node, OpFamily::kAddN); }

// A scalar broadcasts in any order, and so does a vector while the last axis stays last.
bool take_operand(Recaster& site, std::uint32_t slot, const AxisOrder& order) {
  const int rank = site.in(slot).rank();
  if (order.empty() || rank < 0 || rank > std::ssize(order)) return false;
  if (rank > 1 || (rank == 1 && order.back() + 1 != std::ssize(order))) site.take(slot, order);
  return true;
}

bool recast_elementwise(Recaster& site) {
  const Slots slots = all_slots_of(site.node);
  const AxisOrder order = site.choose_order(slots, site.out().rank());
  site.give(0, order);
  return std::ranges::all_of(slots, [&](std::uint32_t slot) {
    // Ranges that are not scalars lie along an axis of the op's choosing, and do not broadcast.
    if (slot > 0 && contains(site.node.type, "Quant")) return site.in(slot).rank() == 0;
    // The old Select reads a vector along the first axis.
    if (site.node.type == "Select" && site.in(slot).rank() == 1)
      return !order.empty() && order.front() == 0;
    return take_operand(site, slot, order);
  });
}

bool recast_identities(Recaster& site) {
  for (const std::uint32_t slot : all_slots_of(site.node)) {
    site.take(slot, site.carried(slot));
    site.give(slot, site.carried(slot));
  }
  site.recast.is_rooted = true;
  return true;
}

bool recast_switch(Recaster& site) {
  const AxisOrder order = carry_through(site, {0}, site.in(0).rank());
  site.give(1, order);
  return !order.empty();
}

bool recast_merge(Recaster& site) {
  return !carry_through(site, all_slots_of(site.node), site.out().rank()).empty();
}

bool recast_concat(Recaster& site) {
  const int rank = site.out().rank();
  const AxisOrder order = carry_through(site, data_inputs_of(site.node, OpFamily::kConcat), rank);
  const auto axis =
      static_cast<std::uint32_t>(site.node.type == "Concat" ? 0 : site.node.inputs.size() - 1);
  return !order.empty() && site.map_axes_in(axis, order, rank);
}

bool recast_split(Recaster& site) {
  const bool is_even = site.node.type == "Split";
  const int rank = site.out().rank();
  const AxisOrder order = carry_through(site, {is_even ? 1U : 0U}, rank);
  const size_t pieces = site.types.outputs(site.id).size();
  for (std::uint32_t port = 1; port < pieces; ++port) site.give(port, order);
  return !order.empty() && std::cmp_equal(pieces, site.node.number("num_split")) &&
         site.map_axes_in(is_even ? 0 : 2, order, rank);
}

bool recast_along_axes(Recaster& site) {
  const AxisOrder order = carry_through(site, {0}, site.out().rank());
  return !order.empty() && site.map_axes_in(1, order, site.out().rank());
}

bool recast_gather(Recaster& site) {
  if (site.in(1).rank() != 1 || site.node.number("batch_dims") != 0) return false;
  const AxisOrder order = carry_through(site, {0}, site.out().rank());
  return !order.empty() && site.map_axes_in(2, order, site.out().rank());
}

bool recast_reduction(Recaster& site) {
  if (site.node.number("keep_dims") != 0) return recast_along_axes(site);
  const int rank = site.in(0).rank();
  const AxisOrder order = site.choose_order({0}, rank);
  const std::optional<Numbers> axes = Recaster::checked_axes(site.in(1).values, rank);
  if (order.empty() || !axes) return false;
  site.take(0, order);
  site.give(0, without_axes(order, rank, *axes));
  return site.map_axes_in(1, order, rank);
}

bool recast_pad(Recaster& site) {
  const AxisOrder order = carry_through(site, {0}, site.out().rank());
  return !order.empty() && site.pick_rows_of(1, order, 2);
}

// Each input after the first has a number for each axis.
bool recast_by_sizes(Recaster& site) {
  const AxisOrder order = carry_through(site, {0}, site.out().rank());
  return !order.empty() && site.pick_rows_of(1, order) &&
         (site.node.type != "Slice" || site.pick_rows_of(2, order));
}

bool recast_fill(Recaster& site) {
  const AxisOrder order = site.usual(site.out().rank());
  site.give(0, order);
  return site.pick_rows_of(0, order);
}

bool recast_broadcast(Recaster& site) {
  const AxisOrder order = site.choose_order({0}, site.out().rank());
  site.give(0, order);
  return take_operand(site, 0, order) && site.pick_rows_of(1, order);
}

// By axis: which entry of a strided slice applies, or `entries` for an axis that is taken whole.
std::optional<Numbers> slice_entries(const GraphNode& node, std::int64_t entries, int rank) {
  const auto ellipses = static_cast<std::uint64_t>(node.number("ellipsis_mask"));
  if (entries < 0) return std::nullopt;
  const std::int64_t named = entries - std::popcount(ellipses);
  if (named < 0 || named > rank || std::popcount(ellipses) > 1 ||
      std::cmp_greater(std::bit_width(ellipses), entries) || node.number("new_axis_mask") != 0) {
    return std::nullopt;
  }
  Numbers by_axis;
  for (std::int64_t entry = 0; entry < entries; ++entry) {
    const bool is_ellipsis = (ellipses >> entry & 1) != 0;
    by_axis.insert(by_axis.end(), is_ellipsis ? rank - named : 1, is_ellipsis ? entries : entry);
  }
  by_axis.resize(rank, entries);
  return by_axis;
}

// Spells the slice out with an entry for each stored axis. Gives the axes that it drops.
std::optional<Numbers> reorder_slice(Recaster& site, const AxisOrder& order) {
  constexpr std::int64_t kHighestMaskedRank = 31;
  const std::int64_t entries = site.in(1).dim(0);
  if (order.empty() || std::ssize(order) > kHighestMaskedRank) return std::nullopt;
  const auto by_axis = slice_entries(site.node, entries, static_cast<int>(order.size()));
  if (!by_axis) return std::nullopt;
  const Numbers rows = pick_rows(*by_axis, order);
  for (const std::uint32_t slot : {1, 2, 3}) {
    if (slot >= site.node.inputs.size() || contradict(site.in(slot).shape, Numbers{entries}))
      return std::nullopt;
    site.recast.edits.push_back({.slot = slot,
                                 .table = rows,
                                 .added_rows = std::ranges::count(rows, entries) > 0 ? 1 : 0,
                                 .filler = slot == 3 ? 1 : 0});
  }
  Numbers dropped;
  for (const std::string_view key : {"begin_mask", "end_mask", "shrink_axis_mask"}) {
    const bool drops = key == "shrink_axis_mask";
    std::int64_t mask = 0;
    for (size_t place = 0; place < rows.size(); ++place) {
      if (rows[place] == entries ? drops : (site.node.number(key) >> rows[place] & 1) == 0)
        continue;
      mask |= std::int64_t{1} << place;
      if (drops) dropped.push_back(order[place]);
    }
    site.recast.attributes.emplace(key, mask);
  }
  site.recast.attributes["ellipsis_mask"] = std::int64_t{0};
  return dropped;
}

bool recast_strided_slice(Recaster& site) {
  const AxisOrder order = site.choose_order({0}, site.in(0).rank());
  const std::optional<Numbers> dropped = reorder_slice(site, order);
  if (!dropped) return false;
  site.take(0, order);
  site.give(0, without_axes(order, order.size(), *dropped));
  return true;
}

bool recast_strided_slice_gradient(Recaster& site) {
  const AxisOrder order = carry_through(site, {4}, site.out().rank());
  return reorder_slice(site, order) == Numbers() && site.pick_rows_of(0, order);
}

// The new batch is numbered by the order of the axes that are cut into blocks.
bool keeps_blocks_in_order(const AxisOrder& order, const TensorType& block_shape) {
  Numbers cut;
  for (const std::int64_t axis : order) {
    if (axis < 1 || axis > block_shape.dim(0)) continue;
    const bool is_whole = block_shape.values && std::ssize(*block_shape.values) >= axis &&
                          (*block_shape.values)[axis - 1] == 1;
    if (!is_whole) cut.push_back(axis);
  }
  return std::ranges::is_sorted(cut);
}

// Each axis after the batch gets a block, of 1 where it had none.
bool recast_batch_blocks(Recaster& site) {
  const int rank = site.in(0).rank();
  const AxisOrder order = carry_through(site, {0}, rank);
  const std::int64_t blocks = site.in(1).dim(0);
  if (order.empty() || order.front() != 0 || blocks < 1 || blocks >= rank ||
      site.node.inputs.size() != 3 || contradict(site.in(2).shape, Numbers{blocks, 2}) ||
      contradict(site.in(1).shape, Numbers{blocks}) || !keeps_blocks_in_order(order, site.in(1))) {
    return false;
  }
  // One type serves for all of a node's new constants.
  if (site.node.data_type("Tblock_shape", DataType::kInt32) != index_type_of(site.node))
    return false;
  Numbers rows;
  for (size_t place = 1; place < order.size(); ++place)
    rows.push_back(std::min(order[place] - 1, blocks));
  const std::int64_t added = blocks + 1 < rank ? 1 : 0;
  site.recast.edits = {{.slot = 1, .table = rows, .added_rows = added, .filler = 1},
                       {.slot = 2, .table = rows, .added_rows = added, .row_width = 2}};
  return true;
}

// Squeeze and Unpack.
bool recast_dropping_axes(Recaster& site) {
  const bool is_squeeze = site.node.type == "Squeeze";
  const TensorType& input = site.in(0);
  const AxisOrder order = site.choose_order({0}, input.rank());
  Numbers listed =
      is_squeeze ? site.node.attribute("squeeze_dims").numbers : Numbers{site.node.number("axis")};
  if (listed.empty() && input.elements()) {
    listed = all_axes({}, input.rank());
    std::erase_if(listed, [&](std::int64_t axis) { return input.dim(axis) != 1; });
  }
  const std::optional<Numbers> axes = Recaster::checked_axes(listed, input.rank());
  const size_t outputs = site.types.outputs(site.id).size();
  if (order.empty() || !axes || axes->empty() ||
      !std::cmp_equal(outputs, site.node.number("num", 1)))
    return false;
  site.take(0, order);
  for (std::uint32_t port = 0; port < outputs; ++port)
    site.give(port, without_axes(order, input.rank(), *axes));
  const Numbers places = pick_rows(places_in(order, input.rank()), *axes);
  if (is_squeeze) site.recast.attributes["squeeze_dims"] = places;
  if (!is_squeeze) site.recast.attributes["axis"] = places.front();
  return true;
}

// ExpandDims and Pack.
bool recast_adding_axis(Recaster& site) {
  const bool is_pack = site.node.type == "Pack";
  const Slots slots = is_pack ? all_slots_of(site.node) : Slots{0};
  const int rank = site.in(0).rank();
  const std::optional<Numbers> axis = Recaster::checked_axes(
      is_pack ? Numbers{site.node.number("axis")} : site.in(1).values, rank + 1);
  if (rank < 0 || !axis || axis->size() != 1) return false;
  const AxisOrder order = site.choose_order(slots, rank);
  const AxisOrder longer = with_axis(order, rank, axis->front(), site.usual(rank + 1));
  for (const std::uint32_t slot : slots) {
    if (site.in(slot).rank() != rank) return false;
    site.take(slot, order);
  }
  site.give(0, longer);
  if (is_pack) site.recast.attributes["axis"] = places_in(longer, rank + 1)[axis->front()];
  return is_pack || site.map_axes_in(1, longer, rank + 1);
}

bool recast_reshape(Recaster& site) {
  const TensorType& before = site.in(0);
  const TensorType& after = site.out();
  if (!before.shape || !after.shape) return false;
  const AxisOrder wanted = site.usual(after.rank());
  const auto result_of = [&](const AxisOrder& order) {
    return order_after_reshape(*before.shape, order, *after.shape, wanted);
  };
  AxisOrder order = site.choose_order({0}, before.rank());
  // A vector that becomes [1, 1, 1, C] can as well become [1, C, 1, 1].
  if (!result_of(order) || (!site.recast.is_rooted && !wanted.empty() && result_of({}) == wanted)) {
    order.clear();
    site.recast.is_rooted = false;
  }
  const std::optional<AxisOrder> result = result_of(order);
  if (!result) return false;
  site.take(0, order);
  site.give(0, *result);
  return site.pick_rows_of(1, *result);
}

bool recast_transpose(Recaster& site) {
  const int rank = site.in(1).values ? static_cast<int>(site.in(1).values->size()) : -1;
  const std::optional<Numbers> axes = Recaster::checked_axes(site.in(1).values, rank);
  if (!axes || !std::ranges::is_permutation(*axes, all_axes({}, rank)) ||
      contradict(site.in(0).shape, Numbers(rank, kUnknownNumber))) {
    return false;
  }
  const AxisOrder usual = site.usual(rank);
  const bool leaves = !usual.empty() && *axes == usual;
  if (leaves || (!usual.empty() && *axes == places_in(usual, rank))) {
    site.recast.kind = Recast::Kind::kDissolves;
    site.recast.is_rooted = true;
    leaves ? site.take(0, usual) : site.give(0, usual);
    return true;
  }
  // One that costs nothing as it is might cost something in another order.
  if (!site.in(0).shape || moves_no_elements(*site.in(0).shape, {}, *axes)) return false;
  const AxisOrder order = carry_through(site, {0}, rank);
  site.recast.kind = Recast::Kind::kTransposes;
  return !order.empty() && site.pick_rows_of(1, order) && site.map_axes_in(1, order, rank);
}

template <Recast::Kind Kind>
bool recast_as(Recaster& site) {
  site.recast.kind = Kind;
  return true;
}

struct RecastRules {
  std::string_view types;
  RecastRule rule;
};

// These come before the optimizer's families. Those with no rule change their type or rank in
// ways that are not followed here, or are the edges of a loop.
constexpr RecastRules kArrayRecasts[] = {
    {"Angle Bitcast Complex ComplexAbs Imag Real Enter Exit NextIteration", nullptr},
    {"AddN Betainc BitwiseAnd BitwiseOr BitwiseXor ClipByValue DivNoNan Erfinv FloorMod Invert "
     "LeftShift MulNoNan RightShift Select SelectV2 Softsign Xdivy Xlog1py Xlogy",
     recast_elementwise},
    {"IdentityN", recast_identities},
    {"Switch", recast_switch},
    {"Merge", recast_merge},
    {"Concat ConcatV2", recast_concat},
    {"Split SplitV", recast_split},
    {"Cumprod Cumsum ReverseV2", recast_along_axes},
    {"GatherV2", recast_gather},
    {"All Any ArgMax ArgMin EuclideanNorm Max Mean Min Prod Sum", recast_reduction},
    {"MirrorPad MirrorPadGrad Pad PadV2", recast_pad},
    {"Slice Tile", recast_by_sizes},
    {"Fill", recast_fill},
    {"BroadcastTo", recast_broadcast},
    {"StridedSlice", recast_strided_slice},
    {"StridedSliceGrad", recast_strided_slice_gradient},
    {"BatchToSpaceND SpaceToBatchND", recast_batch_blocks},
    {"Squeeze Unpack", recast_dropping_axes},
    {"ExpandDims Pack", recast_adding_axis},
    {"Reshape", recast_reshape},
    {"Transpose", recast_transpose},
    {"L2Loss Rank Size", recast_as<Recast::Kind::kTakesAnyOrder>},
    {"Shape ShapeN", recast_as<Recast::Kind::kGivesShapes>},
};

}  // namespace

RecastRule array_rule_for(std::string_view type) {
  static const auto kByType = [] {
    std::unordered_map<std::string_view, RecastRule> by_type;
    for (const auto& [types, rule] : kArrayRecasts) {
      for (const std::string_view each : split(types, " ")) by_type[each] = rule;
    }
    return by_type;
  }();
  if (const auto found = kByType.find(type); found != kByType.end()) return found->second;
  const OpFamily family = family_of(type);
  const bool is_elementwise =
      family == OpFamily::kUnary || family == OpFamily::kBinary || family == OpFamily::kUnaryGrad;
  return is_elementwise ? recast_elementwise : nullptr;
}

}  // namespace opscope::graph
