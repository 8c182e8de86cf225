#include "features/layout/recorded_flow.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/text/text.h"
#include "import/names/frameworks.h"
#include "import/names/op_types.h"
#include "import/names/sent_tensors.h"

namespace opscope {
namespace {

using graph::Flow;
using graph::FlowNode;
using graph::Layout;
using graph::OpFamily;
using FlowRole = FlowNode::Role;

// A name on a node's input side tells the target; failing one, all lead out of it.
std::optional<Layout> optimizer_target(const Profile& profile) {
  std::optional<Layout> target;
  for (const Op& op : profile.ops) {
    const auto added = graph::parse_added_transpose(profile.strings[op.name]);
    if (!added) continue;
    if (added->is_before_node) return added->into;
    target = opposite(added->into);
  }
  return target;
}

FlowNode flow_node_of(const Profile& profile, OpId op, Layout target) {
  FlowNode node{.name = std::string(profile.strings[profile.ops[op].name]),
                .type = std::string(profile.strings[profile.ops[op].type])};
  if (const auto added = graph::parse_added_transpose(node.name)) {
    node.role = added->into == target ? FlowRole::kEntry : FlowRole::kExit;
  }
  node.flattens = names::takes_a_matrix(node.name, node.type);
  return node;
}

OpFamily family_in_profile(std::string_view type) {
  return names::kFusedImageOps.has(type) ? OpFamily::kImage : graph::family_of(type);
}

// A bias can be added to a matrix too.
bool needs_an_image(OpFamily family) {
  return is_sensitive(family) && family != OpFamily::kBiasAdd && family != OpFamily::kBiasAddGrad;
}

bool gives_an_image(OpFamily family) {
  return family != OpFamily::kFilterGrad && family != OpFamily::kBiasAddGrad &&
         family != OpFamily::kShape && family != OpFamily::kShapeN &&
         family != OpFamily::kSqueeze && family != OpFamily::kReduce;
}

// "conv:1", and "conv/_5" for the same tensor as received on another device.
std::string_view producer_in(std::string_view input) {
  return as_sent_by_device(before_first(input, ":"));
}

// The optimizer marks no node as converted, but a region's data reaches no op that it left alone.
void mark_inside(Flow& flow) {
  for (const FlowNode& node : flow) {
    if (node.role != FlowRole::kExit) continue;
    for (const std::uint32_t input : node.inputs) {
      if (flow[input].role == FlowRole::kOutside) flow[input].role = FlowRole::kInside;
    }
  }
  const auto is_in_fast_layout = [&](std::uint32_t input) {
    return flow[input].role == FlowRole::kEntry ||
           (flow[input].role == FlowRole::kInside &&
            gives_an_image(family_in_profile(flow[input].type)));
  };
  for (FlowNode& node : flow) {
    if (node.role == FlowRole::kOutside &&
        family_in_profile(node.type) != OpFamily::kUnconvertible &&
        std::ranges::any_of(node.inputs, is_in_fast_layout)) {
      node.role = FlowRole::kInside;
    }
  }
}

Flow flow_from_inputs(const Selection& selection, Layout target) {
  const Profile& profile = selection.profile();
  std::vector<const Node*> nodes;
  for (const Node& node : profile.nodes) {
    const Track& track = profile.tracks[node.event.track];
    if (track.on_host() && profile.label_of(node.event).op != kNone) nodes.push_back(&node);
  }
  std::ranges::stable_sort(
      nodes, {}, [&](const Node* node) { return profile.interval_of(node->event).start; });
  Flow flow;
  std::unordered_map<std::string_view, std::uint32_t> by_name;
  std::erase_if(nodes, [&](const Node* node) {
    const OpId op = profile.label_of(node->event).op;
    const std::string_view name = profile.strings[profile.ops[op].name];
    if (producer_in(name) != name ||
        names::is_constant(name, profile.strings[profile.ops[op].type]) ||
        !by_name.emplace(name, flow.size()).second)
      return true;
    FlowNode& added = flow.emplace_back(flow_node_of(profile, op, target));
    if (profile.devices[profile.tracks[node->event.track].device].is_cpu()) {
      added.obstacle = graph::Obstacle::kDevice;
    }
    return false;
  });
  for (size_t id = 0; id < nodes.size(); ++id) {
    for (const StringId input : nodes[id]->inputs) {
      const auto found = by_name.find(producer_in(profile.strings[input]));
      if (found != by_name.end()) flow[id].inputs.push_back(found->second);
    }
  }
  mark_inside(flow);
  return flow;
}

// Each op once, by its first run. TensorFlow 1 lists all of a GPU's ops on a host row of that GPU;
// elsewhere only ops with kernels are sure to show.
std::map<std::uint32_t, std::vector<OpId>> ops_in_order(const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto is_gpu_row = [&](const Track& track) {
    return track.on_host() && !profile.devices[track.device].is_cpu();
  };
  const bool has_gpu_rows = std::ranges::any_of(profile.tracks, is_gpu_row);
  std::map<std::uint32_t, std::vector<Duration>> first_runs;
  for (const Track& track : profile.tracks) {
    if (!(has_gpu_rows ? is_gpu_row(track) : track.on_device()) ||
        !selection.has_device(track.device))
      continue;
    std::vector<Duration>& first = first_runs[track.device];
    first.resize(profile.ops.size(), Duration::max());
    for (EventIndex event = 0; event < track.size(); ++event) {
      const OpId op = has_gpu_rows ? profile.label_of(track, event).op : track.origin[event].op;
      // A capture can begin in the middle of a step.
      const bool is_whole =
          has_gpu_rows || profile.steps.empty() || track.origin[event].step != kNone;
      if (op != kNone && is_whole) first[op] = std::min(first[op], track.start[event]);
    }
  }
  std::map<std::uint32_t, std::vector<OpId>> by_device;
  for (const auto& [device, first] : first_runs) {
    std::vector<OpId>& ops = by_device[device];
    for (OpId op = 0; op < first.size(); ++op) {
      if (first[op] != Duration::max()) ops.push_back(op);
    }
    std::ranges::stable_sort(ops, {}, [&first = first](OpId op) { return first[op]; });
  }
  return by_device;
}

// Chains one device's ops in launch order. The op that breaks a region is taken to be the first
// after an exit that the optimizer cannot convert.
class FlowGuesser {
 public:
  FlowGuesser(Flow& flow, bool sees_every_op) : flow_(flow), sees_every_op_(sees_every_op) {}

  void add(FlowNode node) {
    const OpFamily family = family_in_profile(node.type);
    if (node.role == FlowRole::kEntry) {
      if (outside_ == kNone && !exits_.empty()) add_outside(unseen_op());
      entries_.push_back(append(std::move(node), {outside_}));
    } else if (node.role == FlowRole::kExit) {
      const auto owner = inside_.find(std::string(graph::parse_added_transpose(node.name)->node));
      exits_.push_back(
          append(std::move(node), {owner == inside_.end() ? last_inside_ : owner->second}));
      is_inside_ = false;
      outside_ = kNone;
    } else if (needs_an_image(family) ||
               (family != OpFamily::kUnconvertible && continues_region(node))) {
      add_inside(std::move(node));
    } else if (!is_inside_ && may_follow_exit(node, family)) {
      if (outside_ == kNone && !exits_.empty() && (node.flattens || follows_1d_layer())) {
        add_outside(unseen_op());
      }
      add_outside(std::move(node));
    }
  }

 private:
  std::uint32_t append(FlowNode node, std::vector<std::uint32_t> inputs) {
    std::erase(inputs, kNone);
    node.inputs = std::move(inputs);
    node.inferred = true;
    flow_.push_back(std::move(node));
    return static_cast<std::uint32_t>(flow_.size() - 1);
  }

  // Weight updates run in between, under a scope of their own.
  bool continues_region(const FlowNode& node) const {
    const auto scope_of = [](std::string_view name) {
      return contains(name, "/") ? before_first(name, "/") : "";
    };
    return is_inside_ &&
           (sees_every_op_ || scope_of(node.name) == scope_of(flow_[last_inside_].name));
  }

  void add_inside(FlowNode node) {
    std::vector<std::uint32_t> inputs = std::exchange(entries_, {});
    if (is_inside_ || inputs.empty()) inputs.push_back(last_inside_);
    is_inside_ = is_inside_ || inputs.front() != last_inside_ || exits_.empty();
    node.role = FlowRole::kInside;
    last_inside_ = inside_[node.name] = static_cast<std::uint32_t>(flow_.size());
    append(std::move(node), std::move(inputs));
  }

  void add_outside(FlowNode node) {
    std::vector<std::uint32_t> inputs = std::exchange(exits_, {});
    inputs.push_back(outside_);
    outside_ = append(std::move(node), std::move(inputs));
  }

  bool may_follow_exit(const FlowNode& node, OpFamily family) const {
    if (names::kOpsBetweenLayers.has(node.type)) return false;
    const bool is_suspect =
        family == OpFamily::kUnconvertible || (sees_every_op_ && family == OpFamily::kPad);
    return is_suspect || outside_ != kNone;
  }

  bool follows_1d_layer() const {
    return !sees_every_op_ &&
           names::kOneDimensionalLayers.has(to_lower(flow_[exits_.front()].name));
  }

  FlowNode unseen_op() const {
    const std::string_view before = graph::parse_added_transpose(flow_[exits_.front()].name)->node;
    return {.name = fmt::format("(op after {})", before),
            .type = follows_1d_layer() ? "Squeeze" : ""};
  }

  Flow& flow_;
  bool sees_every_op_;
  bool is_inside_ = false;
  std::uint32_t last_inside_ = kNone;
  std::uint32_t outside_ = kNone;
  std::vector<std::uint32_t> entries_;  // Whose op is still to come.
  std::vector<std::uint32_t> exits_;
  std::unordered_map<std::string, std::uint32_t> inside_;
};

}  // namespace

RecordedFlow recorded_flow(const Selection& selection) {
  const Profile& profile = selection.profile();
  RecordedFlow recorded{.target = optimizer_target(profile)};
  if (!recorded.target) return recorded;
  if (std::ranges::any_of(profile.nodes, [](const Node& node) { return !node.inputs.empty(); })) {
    recorded.flow = flow_from_inputs(selection, *recorded.target);
    return recorded;
  }
  std::vector<bool> is_placed(profile.ops.size());
  for (const auto& [device, ops] : ops_in_order(selection)) {
    FlowGuesser guesser(recorded.flow, conventions_of(profile.framework).records_every_node);
    for (const OpId op : ops) {
      // Replicas that share their ops' names are one graph.
      if (!is_placed[op]) guesser.add(flow_node_of(profile, op, *recorded.target));
      is_placed[op] = true;
    }
  }
  return recorded;
}

}  // namespace opscope
