#include "derive/activity/collective_calls.h"

#include <algorithm>
#include <map>

#include "base/text/text.h"
#include "derive/activity/activity.h"
#include "derive/activity/host_states.h"
#include "import/names/kernel_kinds.h"
#include "import/names/tensor_types.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

// Its own label, and those of the events that may say more about it. The rest are kNone.
using Witnesses = std::array<LabelId, 7>;

// A kernel's are the ops around its launch. A host's exchange outlasts the op that began it.
Witnesses witnesses_of(const Profile& profile, EventRef event) {
  const Track& track = profile.tracks[event.track];
  Witnesses labels;
  labels.fill(kNone);
  labels[0] = track.label[event.index];
  if (track.on_host()) {
    if (profile.label_of(event).work.collective != CollectiveKind::kSendRecv) return labels;
    for (EventIndex back = 1; back < labels.size() && back <= event.index; ++back) {
      if (profile.label_of(track, event.index - back).work.peer < 0) continue;
      labels[1] = track.label[event.index - back];
      break;
    }
    return labels;
  }
  EventRef up = track.origin[event.index].launch;
  for (size_t hops = 1; hops < labels.size() && up.index != kNone; ++hops) {
    labels[hops] = profile.tracks[up.track].label[up.index];
    up.index = profile.tracks[up.track].parent[up.index];
  }
  return labels;
}

std::optional<std::pair<std::int64_t, std::int64_t>> ends_of(const Profile& profile,
                                                             const WorkDetails& call,
                                                             std::string_view group) {
  std::int64_t peer = call.peer;
  if (const size_t list = group.find('['); list != std::string_view::npos) {
    const auto ranks = dimensions_in(group.substr(list));
    if (ranks && peer < std::ssize(*ranks)) peer = (*ranks)[peer];
  }
  if (!profile.rank) return std::nullopt;
  return call.is_send ? std::pair(*profile.rank, peer) : std::pair(peer, *profile.rank);
}

// With its bytes. The nearest event to tell a thing is believed, and a stated size before a shape.
std::pair<CollectiveType, std::int64_t> describe_call(const Profile& profile,
                                                      const Witnesses& labels) {
  using enum CollectiveKind;
  CollectiveType type;
  std::int64_t bytes = 0;
  const WorkDetails* pairing = nullptr;
  for (const LabelId id : labels) {
    if (id == kNone) continue;
    const Label& label = profile.labels[id];
    const WorkDetails& work = label.work;
    // Some versions of NCCL run every collective in the kernel that is named for SendRecv.
    const bool is_open = type.kind == kOther || (type.kind == kSendRecv && type.group_size == 0);
    if (is_open && work.collective != kOther) type.kind = work.collective;
    if (type.group.empty()) type.group = profile.strings[label.group];
    if (type.dtype.empty()) type.dtype = profile.strings[label.message_type];
    if (type.group_size == 0 && (work.group_size > 0 || bytes == 0)) bytes = work.bytes.value_or(0);
    if (type.group_size == 0) type.group_size = work.group_size;
    if (pairing == nullptr && work.peer >= 0) pairing = &work;
  }
  if (type.kind == kSendRecv && pairing != nullptr)
    type.ends = ends_of(profile, *pairing, type.group);
  return {type, bytes};
}

struct IssuedCall {
  Duration issued{};
  EventRef event;
  std::uint32_t step = kNone;

  auto operator<=>(const IssuedCall&) const = default;
};

std::vector<IssuedCall> find_calls(const Selection& selection, Kind kind) {
  const Profile& profile = selection.profile();
  std::vector<bool> counts;
  for (const Label& label : profile.labels)
    counts.push_back(label.kind == kind && !only_starts_transfer(profile.strings[label.name]));
  std::vector<IssuedCall> found;
  if (std::ranges::count(counts, true) == 0) return found;
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (kind == Kind::kExchange ? !track.on_host()
                                : !track.on_device() || !selection.has_device(track.device))
      continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (!counts[track.label[event]]) continue;
      if (track.on_host()) {
        found.push_back(
            {track.start[event], {id, event}, issuing_step(profile.steps, track.start[event])});
      } else if (const Origin& origin = track.origin[event]; !profile.is_earlier(track, event)) {
        found.push_back(
            {origin.launch ? profile.interval_of(origin.launch).start : track.start[event],
             {id, event},
             origin.step});
      }
    }
  }
  std::ranges::sort(found);
  return found;
}

// Where several collectives of a member run at once, the time is exposed in the first.
void measure_exposure(const Selection& selection, CollectiveCalls& all) {
  std::map<std::uint32_t, const IntervalSet*> hidden;
  if (all.are_on_host()) hidden[kNone] = &selection.shared<HostStates>().running();
  for (const Activity::OnDevice& device : selection.shared<Activity>().devices)
    hidden[device.device] = &device.compute;
  std::vector<CollectiveCall*> by_start;
  by_start.reserve(all.calls.size());
  for (CollectiveCall& call : all.calls) by_start.push_back(&call);
  std::ranges::stable_sort(by_start, {},
                           [](const CollectiveCall* call) { return call->time.start; });
  std::map<std::uint32_t, Duration> counted;
  for (CollectiveCall* call : by_start) {
    Duration& until = counted.try_emplace(call->device, call->time.start).first->second;
    const Interval rest{std::max(until, call->time.start), std::max(until, call->time.end)};
    until = rest.end;
    const IntervalSet* other_work = hidden[call->device];
    call->exposed =
        rest.length() - (other_work == nullptr ? Duration() : other_work->length_within(rest));
  }
}

}  // namespace

CollectiveCalls CollectiveCalls::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::vector<IssuedCall> found = find_calls(selection, Kind::kCollective);
  const bool on_host = found.empty();
  if (on_host) found = find_calls(selection, Kind::kExchange);
  CollectiveCalls all;
  if (found.empty()) return all;
  std::map<CollectiveType, std::uint32_t> types;
  std::map<Witnesses, std::pair<std::uint32_t, std::int64_t>> known;
  for (const auto& [issued, event, step] : found) {
    const auto [entry, is_new] = known.try_emplace(witnesses_of(profile, event));
    if (is_new) {
      const auto [type, bytes] = describe_call(profile, entry->first);
      const auto [id, is_first] = types.try_emplace(type, types.size());
      if (is_first) all.types.push_back(type);
      entry->second = {id->second, bytes};
    }
    const std::uint32_t device = on_host ? kNone : profile.tracks[event.track].device;
    all.calls.push_back({profile.interval_of(event),
                         {},
                         step == kNone ? CollectiveCall::kInNoStep : profile.steps[step].number,
                         entry->second.second,
                         entry->second.first,
                         device,
                         selection.has_step(step)});
    all.events.push_back(event);
  }
  measure_exposure(selection, all);
  return all;
}

}  // namespace opscope
