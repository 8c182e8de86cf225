#include "features/placement/transfers.h"

#include <algorithm>
#include <set>

#include "base/text/text.h"
#include "derive/dependencies/dataflow.h"
#include "derive/dependencies/fallbacks.h"
#include "import/names/sent_tensors.h"

namespace opscope {
namespace {

using Routes = std::map<Route, Transfers::Totals>;

std::optional<Route> route_of(const Profile& profile, std::uint32_t device, OpId op,
                              CopyKind kind) {
  const std::string_view name = op == kNone ? "" : profile.strings[profile.ops[op].name];
  const std::string tensor(sent_tensor(name));
  const Site gpu = Site::of(profile, device);
  const Site cpu{gpu.host, "CPU:0"};
  if (kind == CopyKind::kHostToDevice) return Route{tensor, cpu, gpu};
  if (kind == CopyKind::kDeviceToHost) return Route{tensor, gpu, cpu};
  // Most such copies stay on one device; a sent tensor's goes to another, which is not recorded.
  if (kind == CopyKind::kDeviceToDevice && tensor != name)
    return Route{tensor, gpu, {gpu.host, ""}};
  return std::nullopt;
}

Routes copies_in(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::map<std::tuple<std::uint32_t, OpId, CopyKind>, Transfers::Totals> by_op;
  for (const Track& track : profile.tracks) {
    for (EventIndex event = 0; track.on_device() && event < track.size(); ++event) {
      const Label& label = profile.label_of(track, event);
      if (label.kind != Kind::kCopy || !selection.in_steps(track, event)) continue;
      if (!selection.matches_op(track.origin[event].op)) continue;
      const bool has_size = is_byte_count(label.work.bytes.value_or(0));
      by_op[{track.device, track.origin[event].op, label.work.copy_kind}] +=
          {1, has_size ? label.work.bytes : std::nullopt, track.duration[event]};
    }
  }
  Routes routes;
  for (const auto& [key, totals] : by_op) {
    const auto& [device, op, kind] = key;
    if (const std::optional<Route> route = route_of(profile, device, op, kind))
      routes[*route] += totals;
  }
  return routes;
}

std::vector<bool> fallback_ops(const Selection& selection) {
  std::vector<bool> fell_back(selection.profile().ops.size());
  for (const EventRef event : selection.shared<Fallbacks>().executions) {
    fell_back[selection.profile().label_of(event).op] = true;
  }
  return fell_back;
}

// A tensor is sent to a device once in a run of the graph, however many nodes there read it.
Routes edges_in(const Selection& selection, const std::vector<bool>& fell_back) {
  const Profile& profile = selection.profile();
  const auto& flow = selection.shared<Dataflow>();
  const auto name_of_op = [&](OpId op) {
    return std::string(profile.strings[profile.ops[op].name]);
  };
  Routes routes;
  std::set<std::tuple<std::ptrdiff_t, StringId, std::uint32_t>> sent;
  for (const Node& node : profile.nodes) {
    const Track& track = profile.tracks[node.event.track];
    const OpId reader = profile.label_of(node.event).op;
    if (!track.on_host() || reader == kNone || !selection.in_steps(track, node.event.index))
      continue;
    for (const StringId input : node.inputs) {
      const Dataflow::Producer* const producer = flow.producer_of(profile.strings[input]);
      if (producer == nullptr || producer->device == track.device) continue;
      if (!selection.matches_op(producer->op) && !selection.matches_op(reader)) continue;
      const auto run = std::ranges::upper_bound(profile.session_runs, track.start[node.event.index],
                                                {}, &Interval::start);
      Transfers::Totals totals;
      if (sent.emplace(run - profile.session_runs.begin(), input, track.device).second) {
        totals = {1, producer->output_bytes};
      }
      for (const OpId op : {producer->op, reader}) {
        if (fell_back[op]) totals.fallback = name_of_op(op);
      }
      routes[{name_of_op(producer->op), Site::of(profile, producer->device),
              Site::of(profile, track.device)}] += totals;
    }
  }
  return routes;
}

}  // namespace

Transfers::Totals& Transfers::Totals::operator+=(const Totals& other) {
  count += other.count;
  if (other.bytes) bytes = std::min(bytes.value_or(0) + *other.bytes, kMostBytes);
  if (other.time) time = time.value_or(WideDuration()) + *other.time;
  fallback = std::max(fallback, other.fallback);
  return *this;
}

Transfers Transfers::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const std::vector<bool> fell_back = fallback_ops(selection);
  Transfers facts{copies_in(selection)};
  for (OpId op = 0; op < fell_back.size() && profile.nodes.empty(); ++op) {
    if (!fell_back[op]) continue;
    const std::string name(profile.strings[profile.ops[op].name]);
    for (auto made = facts.routes.lower_bound({name, {}, {}});
         made != facts.routes.end() && made->first.tensor == name; ++made) {
      made->second.fallback = name;
    }
  }
  // An edge and its copy are one transfer. The copy has the time, and not always the size.
  for (const auto& [route, edge] : edges_in(selection, fell_back)) {
    const auto [entry, is_new] = facts.routes.try_emplace(route, edge);
    entry->second.fallback = edge.fallback;
    if (!entry->second.bytes) entry->second.bytes = edge.bytes;
  }
  const Filter& filter = selection.request().filter;
  std::erase_if(facts.routes, [&](const auto& entry) {
    return !filter.has_device(entry.first.from.device) && !filter.has_device(entry.first.to.device);
  });
  return facts;
}

}  // namespace opscope
