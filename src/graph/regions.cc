#include "graph/regions.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/text/text.h"
#include "graph/layout_ops.h"

namespace opscope::graph {
namespace {

using FlowId = std::uint32_t;
using FlowIds = std::vector<FlowId>;
using Role = FlowNode::Role;

constexpr FlowId kNowhere = std::numeric_limits<FlowId>::max();

bool is_backward(const FlowNode& node) {
  return contains_any(node.name, {"gradient", "_grad/"}) || node.type.ends_with("Grad");
}

bool reads_only_a_shape(const FlowNode& node) {
  return equals_any(node.type, {"Shape", "ShapeN", "Size", "Rank"});
}

class RegionMapper {
 public:
  explicit RegionMapper(const Flow& flow)
      : flow_(flow), inputs_(flow.size()), consumers_(flow.size()), region_(flow.size(), kNowhere) {
    for (FlowId node = 0; node < flow.size(); ++node) {
      for (const FlowId input : flow[node].inputs) {
        if (reads_only_a_shape(flow[input])) continue;
        inputs_[node].push_back(input);
        consumers_[input].push_back(node);
      }
    }
  }

  RegionMap map() && {
    find_regions();
    find_breaks();
    find_crossings();
    return std::move(map_);
  }

 private:
  bool is(FlowId node, Role role) const { return flow_[node].role == role; }

  // The op in a region that a transpose serves.
  FlowId inner_end(FlowId transpose) const {
    for (const FlowId node :
         is(transpose, Role::kEntry) ? consumers_[transpose] : inputs_[transpose]) {
      if (is(node, Role::kInside)) return node;
    }
    return kNowhere;
  }

  // Spreads from the seeds in `queue` along `edges` wherever `may_step(from, to)`. Gives each node
  // the nearest seed that reaches it.
  template <class MayStep>
  FlowIds nearest(FlowIds queue, const std::vector<FlowIds>& edges, MayStep may_step) const {
    FlowIds seed(flow_.size(), kNowhere);
    for (const FlowId node : queue) seed[node] = node;
    for (size_t next = 0; next < queue.size(); ++next) {
      const FlowId from = queue[next];
      for (const FlowId to : edges[from]) {
        if (seed[to] != kNowhere || !may_step(from, to)) continue;
        seed[to] = seed[from];
        queue.push_back(to);
      }
    }
    return seed;
  }

  void find_regions() {
    for (FlowId node = 0; node < flow_.size(); ++node) {
      if (!is(node, Role::kInside)) continue;
      if (region_[node] == kNowhere) fill_region(node);
      Region& region = map_.regions[region_[node]];
      region.last_op = flow_[node].name;
      ++region.ops;
      if (is_convolution(flow_[node].type)) ++region.convolutions;
    }
  }

  void fill_region(FlowId first) {
    region_[first] = static_cast<FlowId>(map_.regions.size());
    map_.regions.push_back({.first_op = flow_[first].name});
    for (FlowIds open{first}; !open.empty();) {
      const FlowId node = open.back();
      open.pop_back();
      for (const FlowIds* neighbours : {&inputs_[node], &consumers_[node]}) {
        for (const FlowId other : *neighbours) {
          if (!is(other, Role::kInside) || region_[other] != kNowhere) continue;
          region_[other] = region_[first];
          open.push_back(other);
        }
      }
    }
  }

  // Whether both are images of the same pass. An entry goes by the op that it serves, since a
  // forward op and its gradient can share one.
  bool stays_an_image(FlowId from, FlowId to) const {
    if (!is(from, Role::kOutside) || flow_[from].flattens) return false;
    const auto same_pass = [&](FlowId node) {
      return is_backward(flow_[node]) == is_backward(flow_[from]);
    };
    return is(to, Role::kEntry) ? std::ranges::any_of(consumers_[to], same_pass) : same_pass(to);
  }

  FlowId exit_before(FlowId node) const {
    for (const FlowId input : inputs_[node]) {
      if (is(input, Role::kExit) && inner_end(input) != kNowhere) return input;
    }
    return kNowhere;
  }

  void find_breaks() {
    FlowIds entries;
    for (FlowId node = 0; node < flow_.size(); ++node) {
      if (is(node, Role::kEntry) && inner_end(node) != kNowhere) entries.push_back(node);
    }
    const FlowIds any_entry =
        nearest(entries, inputs_, [&](FlowId, FlowId to) { return is(to, Role::kOutside); });
    const FlowIds image_entry =
        nearest(entries, inputs_, [&](FlowId from, FlowId to) { return stays_an_image(to, from); });
    for (FlowId node = 0; node < flow_.size(); ++node) {
      const FlowId exit = exit_before(node);
      if (!is(node, Role::kOutside) || any_entry[node] == kNowhere || exit == kNowhere) continue;
      const bool avoidable = image_entry[node] != kNowhere;
      const FlowId entry = avoidable ? image_entry[node] : any_entry[node];
      breaks_[node] = {map_.breaks.size(), entry};
      map_.breaks.push_back({.op = flow_[node].name,
                             .type = flow_[node].type,
                             .obstacle = flow_[node].obstacle,
                             .region = region_[inner_end(exit)],
                             .next_region = region_[inner_end(entry)],
                             .resumes_at = flow_[inner_end(entry)].name,
                             .avoidable = avoidable,
                             .inferred = flow_[node].inferred});
    }
  }

  // By node: the nearest break that leads to it, an avoidable one before any other.
  FlowIds breaks_upstream() const {
    FlowIds avoidable;
    FlowIds heads;
    for (const auto& [node, found] : breaks_) {
      (map_.breaks[found.index].avoidable ? avoidable : heads).push_back(node);
    }
    FlowIds upstream = nearest(avoidable, consumers_, [&](FlowId from, FlowId to) {
      return is(to, Role::kEntry) ? is(from, Role::kOutside) && !flow_[from].flattens
                                  : stays_an_image(from, to);
    });
    const FlowIds behind_head =
        nearest(heads, consumers_, [&](FlowId from, FlowId) { return is(from, Role::kOutside); });
    for (FlowId node = 0; node < flow_.size(); ++node) {
      if (upstream[node] == kNowhere) upstream[node] = behind_head[node];
    }
    return upstream;
  }

  void add_crossing(FlowId transpose, FlowId op) {
    Crossing crossing{.transpose = flow_[transpose].name,
                      .enters = is(transpose, Role::kEntry),
                      .region = region_[inner_end(transpose)],
                      .is_break = breaks_.contains(op)};
    if (op != kNowhere)
      std::tie(crossing.op, crossing.type) = std::tie(flow_[op].name, flow_[op].type);
    if (Region& region = map_.regions[crossing.region];
        !crossing.enters && region.ended_by.empty()) {
      std::tie(region.ended_by, region.ended_by_type) = std::tie(crossing.op, crossing.type);
    }
    map_.crossings.push_back(std::move(crossing));
  }

  void charge(FlowId transpose, FlowId op) {
    map_.breaks[breaks_.at(op).index].transposes.push_back(flow_[transpose].name);
  }

  void add_exit(FlowId exit) {
    const FlowIds& consumers = consumers_[exit];
    for (const FlowId consumer : consumers) add_crossing(exit, consumer);
    if (consumers.empty()) add_crossing(exit, kNowhere);
    const auto owner =
        std::ranges::find_if(consumers, [&](FlowId op) { return breaks_.contains(op); });
    if (owner != consumers.end()) charge(exit, *owner);
  }

  void find_crossings() {
    const FlowIds upstream = breaks_upstream();
    for (FlowId node = 0; node < flow_.size(); ++node) {
      if (is(node, Role::kOutside) || is(node, Role::kInside) || inner_end(node) == kNowhere)
        continue;
      if (is(node, Role::kExit)) {
        add_exit(node);
      } else if (upstream[node] != kNowhere) {
        add_crossing(node, upstream[node]);
        charge(node, upstream[node]);
      } else {
        // Whatever was launched before it need have nothing to do with it.
        const bool has_source = !flow_[node].inputs.empty() && !flow_[node].inferred;
        add_crossing(node, has_source ? flow_[node].inputs.front() : kNowhere);
      }
    }
    // Breaks that join before they go back in share an entry.
    for (const auto& [node, found] : breaks_) {
      if (upstream[found.entry] != node) add_crossing(found.entry, node);
    }
  }

  struct FoundBreak {
    size_t index = 0;
    FlowId entry = kNowhere;
  };

  const Flow& flow_;
  std::vector<FlowIds> inputs_;
  std::vector<FlowIds> consumers_;
  FlowIds region_;
  std::map<FlowId, FoundBreak> breaks_;
  RegionMap map_;
};

}  // namespace

RegionMap map_regions(const Flow& flow) { return RegionMapper(flow).map(); }

}  // namespace opscope::graph
