#include "import/durations.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash_map.h"
#include "base/median.h"
#include "base/text/units.h"
#include "import/names/gpu.h"

namespace opscope {
namespace {

template <class Test>
std::vector<bool> labels_where(const Profile& profile, Test test) {
  std::vector<bool> flags;
  flags.reserve(profile.labels.size());
  for (const Label& label : profile.labels) flags.push_back(test(label));
  return flags;
}

// Python's tracer can miss a return, and then ends the frame with the trace.
std::int64_t close_frames(Profile& profile) {
  constexpr Duration kRounding = std::chrono::microseconds(2);
  const std::vector<bool> is_frame = labels_where(profile, [&](const Label& label) {
    return profile.strings[label.category] == "python_function";
  });
  std::int64_t closed = 0;
  if (std::ranges::none_of(is_frame, std::identity())) return 0;
  for (Track& track : profile.tracks) {
    std::vector<Duration> ends;  // Of the open frames.
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (!is_frame[track.label[event]]) continue;
      while (!ends.empty() && ends.back() <= track.start[event]) ends.pop_back();
      if (!ends.empty() && track.end(event) > ends.back() + kRounding &&
          track.end(event) + kRounding >= profile.length) {
        track.duration[event] = ends.back() - track.start[event];
        ++closed;
      }
      ends.push_back(track.end(event));
    }
  }
  return closed;
}

std::vector<Interval> device_synchronisations(const Profile& profile) {
  const std::vector<bool> is_sync = labels_where(profile, [&](const Label& label) {
    return label.kind == Kind::kWait && waits_for_whole_device(profile.strings[label.name]);
  });
  std::vector<Interval> calls;
  if (std::ranges::none_of(is_sync, std::identity())) return calls;
  for (const Track& track : profile.tracks) {
    for (EventIndex event = 0; track.on_host() && event < track.size(); ++event) {
      if (is_sync[track.label[event]]) calls.push_back(track.interval(event));
    }
  }
  std::ranges::sort(calls);
  return calls;
}

// A stream runs its work in order, and a synchronisation waits for all of it. Each alone can
// mislead, through a graph's branches or a clock that drifts, but not both.
std::int64_t shorten_work(const Profile& profile, const std::vector<Interval>& syncs,
                          Track& track) {
  HashMap<LabelId, std::vector<Duration>> usual;
  std::vector<std::pair<EventIndex, Duration>> impossible;  // With the most that it can have taken.
  EventIndex next = kNone;
  for (EventIndex event = track.size(); event-- > 0;) {
    if (!is_work(profile.label_of(track, event).kind)) continue;
    const EventIndex later = std::exchange(next, event);
    if (later == kNone || track.end(later) >= track.end(event)) continue;
    const auto sync = std::ranges::lower_bound(syncs, track.start[event], {}, &Interval::start);
    if (sync == syncs.end()) continue;
    const auto after = std::ranges::lower_bound(track.start, sync->end);
    if (after == track.start.end() || *after >= track.end(event)) continue;
    impossible.emplace_back(event, std::min(track.start[later], sync->end) - track.start[event]);
    usual[track.label[event]];
  }
  for (EventIndex event = 0; !usual.empty() && event < track.size(); ++event) {
    if (usual.contains(track.label[event]))
      usual[track.label[event]].push_back(track.duration[event]);
  }
  for (const auto& [event, most] : impossible) {
    std::vector<Duration>& times = usual[track.label[event]];
    times = {lower_median_of(std::move(times))};
    track.duration[event] = std::min(most, times.front());
  }
  return std::ssize(impossible);
}

}  // namespace

std::vector<Warning> repair_durations(Profile& profile) {
  std::vector<Warning> warnings;
  const std::string& path = profile.file.path;
  if (const std::int64_t frames = close_frames(profile); frames > 0) {
    warnings.push_back(
        {"unclosed-frame",
         fmt::format("{}: {} never returned in the trace, and ended with the caller.", path,
                     count_of(frames, "Python call")),
         frames});
  }
  const std::vector<Interval> syncs = device_synchronisations(profile);
  std::int64_t records = 0;
  for (Track& track : profile.tracks) {
    if (track.role == Track::Role::kStream && !syncs.empty())
      records += shorten_work(profile, syncs, track);
  }
  if (records == 0) return warnings;
  warnings.push_back(
      {"impossible-duration",
       fmt::format("{}: {} outlasted both later work on the same stream and a synchronisation, "
                   "which cannot be. The usual time of the same kernel stands in.",
                   path, count_of(records, "kernel")),
       records});
  profile.length = {};
  for (const Track& track : profile.tracks) {
    if (!track.on_host() && !track.on_device()) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      profile.length = std::max(profile.length, track.end(event));
    }
  }
  return warnings;
}

}  // namespace opscope
