#include "model/flows.h"

#include <algorithm>
#include <span>
#include <tuple>

namespace opscope {
namespace {

// The innermost event around the mark; for a flow's end, unless it says so, the next to start.
EventRef event_bound_to(const Mark& mark, const Track& track) {
  if (mark.phase == 'f' && !mark.binds_to_enclosing) {
    const auto next = std::ranges::lower_bound(track.start, mark.time);
    if (next == track.start.end()) return {};
    return {mark.track, static_cast<EventIndex>(next - track.start.begin())};
  }
  const auto later = std::ranges::upper_bound(track.start, mark.time);
  if (later == track.start.begin()) return {};
  auto event = static_cast<EventIndex>(later - track.start.begin() - 1);
  while (event != kNone && track.end(event) < mark.time) {
    event = track.parent.empty() ? kNone : track.parent[event];
  }
  return event == kNone ? EventRef{} : EventRef{mark.track, event};
}

// An id may be used again, and one start may have many ends, as a CUDA graph's launch does.
void join_marks(std::span<const Mark*> of_one_id, const Profile& profile,
                std::vector<Flow>& flows) {
  const auto is_start = [](const Mark* mark) { return mark->phase == 's'; };
  // A device's clock can put an end before its start.
  if (std::ranges::count_if(of_one_id, is_start) == 1) {
    const auto start = std::ranges::find_if(of_one_id, is_start);
    std::rotate(of_one_id.begin(), start, start + 1);
  }
  Flow::End from;
  for (const Mark* mark : of_one_id) {
    const Flow::End here{mark, event_bound_to(*mark, profile.tracks[mark->track])};
    if (!is_start(mark) && from.event && here.event && from.event != here.event) {
      flows.push_back({from, here});
    }
    if (mark->phase != 'f') from = here;
  }
}

}  // namespace

std::vector<Flow> flows_of(const Profile& profile) {
  std::vector<const Mark*> marks;
  for (const Mark& mark : profile.marks) {
    if (mark.is_flow()) marks.push_back(&mark);
  }
  const auto identity = [](const Mark* m) { return std::tuple(m->id, m->category, m->name); };
  std::ranges::stable_sort(marks, {},
                           [&](const Mark* m) { return std::pair(identity(m), m->time); });
  std::vector<Flow> flows;
  for (auto first = marks.begin(); first != marks.end();) {
    const auto last = std::find_if(first, marks.end(),
                                   [&](const Mark* m) { return identity(m) != identity(*first); });
    join_marks({first, last}, profile, flows);
    first = last;
  }
  return flows;
}

}  // namespace opscope
