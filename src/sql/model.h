#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "derive/selection/selection.h"

namespace opscope::sql {

// A run's profiles as one query sees them, with their tracks and events numbered across files.
// Refers to the profiles and to the request.
class Model {
 public:
  struct File {
    const Selection* selection = nullptr;
    std::size_t first_track = 0;
  };

  struct RunTrack {
    const Profile* profile = nullptr;
    const Track* track = nullptr;
    File file;
    TrackId number = 0;  // Within its file.
    std::int64_t first_event = 0;
    bool is_selected = false;  // By --hosts, --ranks and --devices.
    mutable std::optional<Duration> longest;

    double time_us(Duration time) const { return to_microseconds(profile->offset + time); }
    Duration longest_event() const;
    // Whether --steps and --match let it through.
    bool has_event(EventIndex event) const;
  };

  Model(std::span<const Profile> profiles, const Request& request);

  // Those that --hosts and --ranks let through.
  const std::vector<File>& files() const { return files_; }
  // A track's id is its place here.
  const std::vector<RunTrack>& tracks() const { return tracks_; }

  std::int64_t event_id(const File& file, EventRef event) const {
    return tracks_[file.first_track + event.track].first_event + event.index;
  }
  // The track's id and the index within it.
  std::optional<EventRef> find_event(double id) const;

 private:
  std::deque<Selection> selections_;
  std::vector<File> files_;
  std::vector<RunTrack> tracks_;
  std::int64_t events_ = 0;
};

}  // namespace opscope::sql
