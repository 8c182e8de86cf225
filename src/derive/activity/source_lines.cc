#include "derive/activity/source_lines.h"

#include <algorithm>

namespace opscope {
namespace {

// An event that has no line takes that of the event around it.
void inherit_lines(const Track& track, std::vector<StringId>& lines) {
  for (EventIndex event = 0; event < track.size(); ++event) {
    if (lines[event] == 0 && track.parent[event] != kNone)
      lines[event] = lines[track.parent[event]];
  }
}

std::vector<StringId> own_lines(const Profile& profile, const Track& track) {
  std::vector<StringId> lines;
  lines.reserve(track.size());
  for (const LabelId label : track.label) lines.push_back(profile.labels[label].source);
  return lines;
}

}  // namespace

SourceLines SourceLines::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  SourceLines found;
  found.profile_ = &profile;
  if (std::ranges::none_of(profile.labels, &Label::source)) return found;

  found.by_event_.resize(profile.tracks.size());
  HashMap<std::uint64_t, StringId> forward_lines;
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host()) continue;
    std::vector<StringId>& lines = found.by_event_[id] = own_lines(profile, track);
    inherit_lines(track, lines);
    // Several ops can bear one number; the last is the one that made the gradient function.
    for (const Link& link : track.causes) {
      if (link.space == Link::kGradient) forward_lines[link.id] = lines[link.event];
    }
  }
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host() || track.effects.empty()) continue;
    std::vector<StringId> gradients(track.size());
    for (const Link& link : track.effects) {
      if (link.space == Link::kGradient) gradients[link.event] = forward_lines[link.id];
    }
    inherit_lines(track, gradients);
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (gradients[event] != 0) found.by_event_[id][event] = gradients[event];
    }
  }
  return found;
}

StringId SourceLines::line_of(EventRef event) const {
  if (by_event_.empty() || !event) return 0;
  const Track& track = profile_->tracks[event.track];
  if (track.on_host()) return by_event_[event.track][event.index];
  const StringId own = profile_->label_of(event).source;
  if (own != 0 || !track.on_device()) return own;
  const Origin& origin = track.origin[event.index];
  return line_of(origin.execution ? origin.execution : origin.launch);
}

}  // namespace opscope
