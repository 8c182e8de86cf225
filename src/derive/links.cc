#include "derive/links.h"

#include <algorithm>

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
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host()) continue;
    for (const Link& link : track.causes) {
      if (link.space == Link::kGradient) continue;
      causes_.push_back({link.id, link.space, track.start[link.event], {id, link.event}});
    }
  }
  std::ranges::stable_sort(causes_, {}, &Cause::key);
}

EventRef Causes::find(const Link& effect, Duration time) const {
  const auto matches = [&](const Cause& cause) {
    return cause.id == effect.id && cause.space == effect.space;
  };
  const auto later =
      std::ranges::upper_bound(causes_, std::tuple(effect.space, effect.id, time), {}, &Cause::key);
  if (later != causes_.begin() && matches(*(later - 1))) return (later - 1)->event;
  // A device's clock can run a little ahead of the host's.
  if (later != causes_.end() && matches(*later)) return later->event;
  return {};
}

}  // namespace opscope
