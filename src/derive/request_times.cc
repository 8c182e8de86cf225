#include "derive/request_times.h"

#include <algorithm>

#include "base/parallel/parallel.h"

namespace opscope {

RequestTimes::RequestTimes(const Profile& profile, const Causes& causes)
    : profile_(profile), handed_over_by_(profile.tracks.size()) {
  if (std::ranges::none_of(profile.tracks, &Track::on_device)) return;
  parallel_for(profile.tracks.size(), [&](size_t id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host() || track.effects.empty()) return;
    std::vector<EventRef>& by = handed_over_by_[id];
    by.resize(track.size());
    CauseFinder finder(causes);
    for (const Link& link : track.effects) {
      const Duration start = track.start[link.event];
      if (link.space == Link::kGradient || track.duration[link.event] == Duration::zero()) continue;
      const EventRef cause = finder.find(link, start);
      if (cause && profile.interval_of(cause).start <= start) by[link.event] = cause;
    }
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (profile.label_of(track, event).kind == Kind::kStepMarker) {
        by[event] = {};
      } else if (!by[event] && track.parent[event] != kNone) {
        by[event] = by[track.parent[event]];
      }
    }
  });
}

Duration RequestTimes::of(EventRef event) const {
  // A launch reaches its caller through a few thread hand-overs; the bound also ends any cycle.
  constexpr int kMostHandOvers = 8;
  for (int hop = 0; hop < kMostHandOvers; ++hop) {
    const std::vector<EventRef>& by = handed_over_by_[event.track];
    if (by.empty() || !by[event.index]) break;
    event = by[event.index];
  }
  return profile_.interval_of(event).start;
}

}  // namespace opscope
