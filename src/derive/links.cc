#include "derive/links.h"

#include <algorithm>

#include "base/nearly_sorted.h"

namespace opscope {

std::span<const Link> links_of(const std::vector<Link>& links, EventIndex event) {
  const auto first = std::ranges::lower_bound(links, event, {}, &Link::event);
  return {first, std::find_if(first, links.end(), [&](auto& link) { return link.event != event; })};
}

Causes::Causes(const Profile& profile) {
  const auto has_device_events = [](const Track& track) {
    return track.on_device() && track.size() > 0;
  };
  if (std::ranges::none_of(profile.tracks, has_device_events)) return;
  size_t links = 0;
  for (const Track& track : profile.tracks) links += track.causes.size();
  by_space_[Link::kCorrelation].reserve(links);
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host()) continue;
    for (const Link& link : track.causes) {
      if (link.space == Link::kGradient) continue;
      by_space_[link.space].push_back({link.id, track.start[link.event], {id, link.event}});
    }
  }
  for (auto space = by_space_.begin(); space != by_space_.end(); ++space) {
    sort_nearly_sorted(space.value(), [](const Cause& a, const Cause& b) {
      return a.id != b.id ? a.id < b.id : a.start < b.start;
    });
  }
}

[[gnu::flatten]] EventRef CauseFinder::find(const Link& effect, Duration time) {
  const auto space = causes_.by_space_.find(effect.space);
  if (space == causes_.by_space_.end()) return {};
  const std::vector<Causes::Cause>& all = space->second;
  size_t& later = last_found_[std::min<std::uint32_t>(effect.space, Link::kContext)];
  later = partition_point_near(all, later, [&](const Causes::Cause& cause) {
    return cause.id != effect.id ? cause.id < effect.id : cause.start <= time;
  });
  if (later > 0 && all[later - 1].id == effect.id) return all[later - 1].event;
  // A device's clock can run a little ahead of the host's.
  if (later < all.size() && all[later].id == effect.id) return all[later].event;
  return {};
}

}  // namespace opscope
