#include "derive/nesting.h"

#include "base/parallel/parallel.h"
#include "model/sweep.h"

namespace opscope {
namespace {

// Clocks that round to microseconds can make a child outlast its parent by one.
constexpr Duration kRoundingSlack = std::chrono::microseconds(1);

bool encloses(const Track& track, EventIndex outer, EventIndex inner) {
  if (track.end(inner) <= track.end(outer)) return true;
  return track.start[inner] < track.end(outer) &&
         track.end(inner) - track.end(outer) <= kRoundingSlack;
}

void find_parents(Track& track) {
  track.parent.resize(track.size());
  // The previous event's ancestors are the stack of open events.
  EventIndex open = kNone;
  for (EventIndex event = 0; event < track.size(); ++event) {
    while (open != kNone && !encloses(track, open, event)) open = track.parent[open];
    track.parent[event] = open;
    if (track.duration[event] > Duration::zero()) open = event;
  }
}

void find_self_times(const Profile& profile, Track& track) {
  track.self.resize(track.size());
  for_each_counted_interval(
      profile, track, [&](EventIndex event, Interval own) { track.self[event] += own.length(); });
}

}  // namespace

void derive_nesting(Profile& profile) {
  parallel_for(profile.tracks.size(), [&](size_t id) {
    Track& track = profile.tracks[id];
    if (!track.on_host() && !track.on_device()) return;
    if (track.role == Track::Role::kStream) {
      track.parent.assign(track.size(), kNone);
    } else {
      find_parents(track);
    }
    find_self_times(profile, track);
  });
}

}  // namespace opscope
