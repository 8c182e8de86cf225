#include "derive/capture_edges.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"

namespace opscope {
namespace {

// A few ops may launch nothing where they used to, as a copy does of a tensor already in place.
constexpr int kLeastOrphans = 3;
// A wait as long as this had something to wait for.
constexpr Duration kRealWait = std::chrono::milliseconds(1);

Duration first_launched(const Track& track) {
  const auto found = std::ranges::find_if(
      track.origin, [](const Origin& origin) { return static_cast<bool>(origin.launch); });
  return found == track.origin.end() ? Duration::max() : track.start[found - track.origin.begin()];
}

// Work that was queued for long on a device that seems idle had earlier work before it, which is
// not itself in the file.
Duration end_of_unrecorded_work(const Profile& profile) {
  constexpr size_t kFirstEvents = 8;
  constexpr int kMostlyIdle = 100;
  std::vector<std::pair<Interval, EventRef>> first;  // With their launches.
  for (const Track& track : profile.tracks) {
    for (EventIndex event = 0;
         track.role == Track::Role::kStream && event < std::min<size_t>(track.size(), kFirstEvents);
         ++event) {
      first.emplace_back(track.interval(event), track.origin[event].launch);
    }
  }
  std::ranges::sort(first);
  first.resize(std::min(first.size(), kFirstEvents));
  Duration busy{};
  for (const auto& [time, launch] : first) {
    if (!launch || profile.label_of(launch).kind != Kind::kLaunch) break;
    const Duration wait = time.start - profile.interval_of(launch).end;
    if (wait >= kRealWait && busy < wait / kMostlyIdle) return time.start;
    busy = std::min(busy + time.length(), kTimeLimit);
  }
  return Duration::min();
}

OpId earlier_op(Profile& profile) {
  if (profile.earlier_op == kNone) {
    const StringId name = profile.strings.intern(kEarlierWork);
    profile.earlier_op = static_cast<OpId>(profile.ops.size());
    profile.ops.push_back({name, name});
  }
  return profile.earlier_op;
}

Duration last_driver_call(const Profile& profile) {
  Duration last = Duration::min();
  for (const Track& track : profile.tracks) {
    for (EventIndex event = track.on_host() ? track.size() : 0; event-- > 0;) {
      const Kind kind = profile.label_of(track, event).kind;
      if (kind != Kind::kLaunch && kind != Kind::kWait) continue;
      last = std::max(last, track.start[event]);
      break;
    }
  }
  return last;
}

}  // namespace

Duration mark_earlier_work(Profile& profile) {
  std::vector<Duration> on_device(profile.devices.size(), Duration::max());
  for (const Track& track : profile.tracks) {
    if (!track.on_device() || track.size() == 0) continue;
    on_device[track.device] = std::min(on_device[track.device], first_launched(track));
  }
  Duration end = end_of_unrecorded_work(profile);
  for (Track& track : profile.tracks) {
    // With no launch for a whole device, launches were not recorded.
    if (!track.on_device() || on_device[track.device] == Duration::max()) continue;
    const Duration own = first_launched(track);
    const Duration until = own == Duration::max() ? on_device[track.device] : own;
    for (const Link& link : track.effects) {
      if (track.start[link.event] >= until) break;
      if (link.space != Link::kCorrelation || !is_work(profile.label_of(track, link.event).kind))
        continue;
      track.origin[link.event] = {.op = earlier_op(profile)};
      end = std::max(end, track.end(link.event));
    }
  }
  return end;
}

// The profiler synchronises as it stops, so a whole recording ends with a call of the driver.
std::optional<Duration> find_lost_records(Profile& profile) {
  if (!profile.may_lose_gpu_records || !profile.drives_gpu) return std::nullopt;
  std::vector<bool> launches(profile.ops.size());
  for (const Track& track : profile.tracks) {
    for (EventIndex event = 0; event < track.origin.size(); ++event) {
      const EventRef execution = track.origin[event].execution;
      if (execution && profile.label_of(track, event).kind == Kind::kKernel) {
        launches[profile.label_of(execution).op] = true;
      }
    }
  }
  const Duration last = last_driver_call(profile);
  std::int64_t orphans = 0;
  Duration first = Duration::max();
  for (const Track& track : profile.tracks) {
    for (EventIndex event = track.on_host() ? track.size() : 0;
         event-- > 0 && track.start[event] > last;) {
      const OpId op = profile.label_of(track, event).op;
      if (op == kNone || !launches[op] || track.feeds_pipeline[event]) continue;
      ++orphans;
      first = std::min(first, track.start[event]);
    }
  }
  if (orphans < kLeastOrphans || last == Duration::min()) return std::nullopt;
  profile.notes.push_back(
      {ProducerNote::Topic::kEventsDropped,
       fmt::format(
           "The GPU's records end at {} of {}, and {} that had launched kernels before come "
           "later. PyTorch stops tracing the GPU when its buffer is full.",
           format_duration(last), format_duration(profile.length), count_of(orphans, "op"))});
  return first;
}

}  // namespace opscope
