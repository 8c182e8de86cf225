#pragma once

#include <algorithm>
#include <vector>

#include "base/interval_set.h"
#include "model/profile.h"

// Linear passes over a track's start order.
namespace opscope {

// The instants covered by the events for which `wanted(event)` holds.
template <class Wanted>
IntervalSet covered_by(const Track& track, Wanted wanted) {
  IntervalSet covered;
  for (EventIndex event = 0; event < track.size(); ++event) {
    if (wanted(event)) covered.append(track.interval(event));
  }
  return covered;
}

// Gives each covered instant to one wanted event, the last to have started, and calls
// `visit(event, interval)` in time order. That is self time, also where events overlap in part.
// Flattened, since GCC's budget for inlining is spent long before a unity build reaches these
// loops.
template <class Wanted, class Visit>
[[gnu::flatten]] void for_each_self_interval(const Track& track, Wanted wanted, Visit visit) {
  std::vector<EventIndex> open;
  Duration now = Duration::min();
  const auto advance = [&](Duration until) {
    for (; !open.empty(); open.pop_back()) {
      const Duration end = track.end(open.back());
      if (const Duration stop = std::min(end, until); now < stop) {
        visit(open.back(), Interval{now, stop});
        now = stop;
      }
      if (end > until) break;
    }
    now = until;
  };
  for (EventIndex event = 0; event < track.size(); ++event) {
    if (!wanted(event)) continue;
    advance(track.start[event]);
    open.push_back(event);
  }
  advance(Duration::max());
}

// Calls `visit(event, interval)` for each stretch of self time. On a stream, overlaps count twice.
template <class Visit>
void for_each_counted_interval(const Profile& profile, const Track& track, Visit visit) {
  const auto counts = [&](EventIndex event) {
    return track.has_self_time(profile.label_of(track, event));
  };
  if (track.role != Track::Role::kStream) {
    for_each_self_interval(track, counts, visit);
    return;
  }
  for (EventIndex event = 0; event < track.size(); ++event) {
    if (counts(event)) visit(event, track.interval(event));
  }
}

}  // namespace opscope
