#include "sql/model.h"

#include <algorithm>

namespace opscope::sql {

Duration Model::RunTrack::longest_event() const {
  if (!longest) longest = track->size() == 0 ? Duration() : std::ranges::max(track->duration);
  return *longest;
}

bool Model::RunTrack::has_event(EventIndex event) const {
  const Selection& selection = *file.selection;
  if (!selection.in_steps(*track, event)) return false;
  if (selection.request().filter.match.empty()) return true;
  return track->on_device() ? selection.matches_work(*track, event)
                            : selection.matches_op(profile->label_of(*track, event).op);
}

Model::Model(std::span<const Profile> profiles, const Request& request) {
  for (const Profile& profile : profiles) {
    if (!is_selected(profile, request.filter)) continue;
    const Selection& selection = selections_.emplace_back(profile, request);
    files_.push_back({&selection, tracks_.size()});
    for (TrackId number = 0; number < profile.tracks.size(); ++number) {
      const Track& track = profile.tracks[number];
      tracks_.push_back(
          {&profile, &track, files_.back(), number, events_, selection.has_device(track.device)});
      events_ += track.size();
    }
  }
}

std::optional<EventRef> Model::find_event(double id) const {
  if (id < 0 || id >= static_cast<double>(events_)) return std::nullopt;
  const auto whole = static_cast<std::int64_t>(id);
  const auto owner = std::ranges::upper_bound(tracks_, whole, {}, &RunTrack::first_event) - 1;
  return EventRef{static_cast<TrackId>(owner - tracks_.begin()),
                  static_cast<EventIndex>(whole - owner->first_event)};
}

}  // namespace opscope::sql
