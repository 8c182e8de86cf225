#include "timeline/events.h"

#include <algorithm>

#include "base/error.h"

namespace opscope::timeline {

Events::Events(std::span<const Profile> profiles, std::span<const Profile> derived)
    : profiles_(profiles) {
  for (const std::span<const Profile> some : {profiles, derived}) {
    for (const Profile& profile : some) all_.push_back(&profile);
  }
  for (std::uint32_t index = 0; index < all_.size(); ++index) {
    const Profile& profile = *all_[index];
    first_strand_.push_back(strands_.size());
    for (TrackId id = 0; id < profile.tracks.size(); ++id) {
      if (profile.tracks[id].size() >= kNone - size_) {
        throw Error("this run has over four billion events.\nOpen one of its files at a time.");
      }
      strands_.push_back({&profile, id, size_, to_microseconds(profile.drawn_offset()), index,
                          index >= profiles.size()});
      size_ += profile.tracks[id].size();
    }
  }
}

Event Events::operator[](EventId id) const {
  const Strand& strand = *std::prev(std::ranges::upper_bound(strands_, id, {}, &Strand::first));
  return {&strand, id - strand.first};
}

}  // namespace opscope::timeline
