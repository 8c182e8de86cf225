#include "graph/rewrite/min_cut.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/boykov_kolmogorov_max_flow.hpp>

namespace opscope::graph {
namespace {

using FlowTraits = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>;

struct FlowArc {
  Int128 capacity = 0;
  Int128 residual = 0;
  FlowTraits::edge_descriptor reverse;
};

struct FlowVertex {
  boost::default_color_type side = boost::gray_color;
  std::int64_t distance = 0;
  FlowTraits::edge_descriptor predecessor;
};

using FlowNetwork =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, FlowVertex, FlowArc>;

void add_arc(FlowNetwork& network, size_t from, size_t to, Int128 capacity) {
  const auto forward = boost::add_edge(from, to, FlowArc{capacity}, network).first;
  network[forward].reverse = boost::add_edge(to, from, FlowArc{.reverse = forward}, network).first;
}

}  // namespace

// The source's side of the cut is on. A penalty is one arc, whose ends are dragged to either side
// by arcs too dear to cut.
std::vector<bool> cheapest_setting(SwitchId switches, const std::vector<Penalty>& penalties) {
  Int128 too_dear = 1;
  for (const Penalty& penalty : penalties) too_dear += penalty.cost;
  FlowNetwork network(switches + 2 * penalties.size());
  for (size_t tail = switches; const Penalty& penalty : penalties) {
    const size_t head = tail + 1;
    for (const SwitchId on : penalty.any_on) add_arc(network, on, tail, too_dear);
    add_arc(network, tail, head, penalty.cost);
    for (const SwitchId off : penalty.any_off) add_arc(network, head, off, too_dear);
    tail += 2;
  }
  boost::boykov_kolmogorov_max_flow(
      network, get(&FlowArc::capacity, network), get(&FlowArc::residual, network),
      get(&FlowArc::reverse, network), get(&FlowVertex::predecessor, network),
      get(&FlowVertex::side, network), get(&FlowVertex::distance, network),
      get(boost::vertex_index, network), kAlwaysOn, kAlwaysOff);
  std::vector<bool> is_on(switches);
  for (SwitchId id = 0; id < switches; ++id) is_on[id] = network[id].side == boost::black_color;
  return is_on;
}

}  // namespace opscope::graph
