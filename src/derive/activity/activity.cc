#include "derive/activity/activity.h"

#include <algorithm>

#include "base/parallel/parallel.h"
#include "derive/activity/compilations.h"
#include "model/sweep.h"

namespace opscope {
namespace {

// One track's share of each set.
struct TrackActivity {
  IntervalSet compute;
  IntervalSet communication;
  IntervalSet copy;
  IntervalSet queued;
  IntervalSet input;
  IntervalSet host;
};

TrackActivity thread_activity(const Profile& profile, const Track& track) {
  TrackActivity activity;
  for (EventIndex event = 0; event < track.size(); ++event) {
    const Kind kind = profile.label_of(track, event).kind;
    // Frames, labels and markers only enclose the framework's work. Their own time is Python's.
    if (track.feeds_pipeline[event] || kind == Kind::kPython || kind == Kind::kStepMarker) continue;
    activity.host.append(track.interval(event));
    if (kind == Kind::kInputWait) activity.input.append(track.interval(event));
    if (kind == Kind::kExchange) activity.communication.append(track.interval(event));
  }
  // An op that only encloses a wait is not running meanwhile.
  const auto runs_or_waits = [&](EventIndex event) {
    const Label& label = profile.label_of(track, event);
    return (label.op != kNone || label.kind == Kind::kInputWait) && !track.feeds_pipeline[event];
  };
  for_each_self_interval(track, runs_or_waits, [&](EventIndex event, Interval own) {
    if (profile.label_of(track, event).kind == Kind::kOp) activity.compute.append(own);
  });
  return activity;
}

TrackActivity device_activity(const Profile& profile, const Track& track) {
  TrackActivity activity;
  activity.compute.reserve(track.size());
  activity.queued.reserve(track.size());
  Duration busy_until = Duration::min();
  const auto add = [&](EventIndex event, Interval time) {
    const Kind kind = profile.label_of(track, event).kind;
    if (is_work(kind)) {
      const EventRef launch = track.origin[event].launch;
      if (launch || busy_until >= time.start - kBackToBack) {
        activity.queued.append(
            {launch ? std::max(profile.interval_of(launch).end, busy_until) : busy_until,
             time.start});
      }
      busy_until = std::max(busy_until, time.end);
    }
    if (kind == Kind::kKernel) activity.compute.append(time);
    if (kind == Kind::kCollective) activity.communication.append(time);
    if (kind == Kind::kCopy) activity.copy.append(time);
    if (kind == Kind::kInputWait) activity.input.append(time);
  };
  if (track.role == Track::Role::kCore) {
    for_each_self_interval(track, [](EventIndex) { return true; }, add);
  } else {
    for (EventIndex event = 0; event < track.size(); ++event) add(event, track.interval(event));
  }
  return activity;
}

// These can lie on tracks that are only drawn.
IntervalSet time_of(const Profile& profile, Kind kind) {
  if (std::ranges::count(profile.labels, kind, &Label::kind) == 0) return {};
  std::vector<IntervalSet> sets;
  sets.reserve(profile.tracks.size());
  for (const Track& track : profile.tracks) {
    sets.push_back(covered_by(
        track, [&](EventIndex event) { return profile.label_of(track, event).kind == kind; }));
  }
  return IntervalSet::unite(std::move(sets));
}

}  // namespace

Activity Activity::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::vector<TrackActivity> tracks(profile.tracks.size());
  std::vector<TrackId> threads;
  std::vector<std::vector<TrackId>> streams(profile.devices.size());
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (track.on_host()) threads.push_back(id);
    if (track.on_device() && selection.has_device(track.device))
      streams[track.device].push_back(id);
  }
  parallel_for(tracks.size(), [&](size_t id) {
    const Track& track = profile.tracks[id];
    if (track.on_host()) tracks[id] = thread_activity(profile, track);
    if (track.on_device()) tracks[id] = device_activity(profile, track);
  });
  const auto unite = [&](const std::vector<TrackId>& ids, IntervalSet TrackActivity::* part) {
    std::vector<IntervalSet> sets;
    sets.reserve(ids.size());
    for (const TrackId id : ids) sets.push_back(std::move(tracks[id].*part));
    return IntervalSet::unite(std::move(sets));
  };

  Activity activity{.input = unite(threads, &TrackActivity::input),
                    .exchange = unite(threads, &TrackActivity::communication),
                    .compile = selection.shared<Compilations>().time,
                    .loading = time_of(profile, Kind::kLoading),
                    .profiler = time_of(profile, Kind::kProfiler),
                    .host = unite(threads, &TrackActivity::host)};
  if (!activity.input.empty()) {
    activity.input = activity.input.without(unite(threads, &TrackActivity::compute));
  }
  for (std::uint32_t id = 0; id < streams.size(); ++id) {
    OnDevice device{.device = id,
                    .compute = unite(streams[id], &TrackActivity::compute),
                    .communication = unite(streams[id], &TrackActivity::communication),
                    .copy = unite(streams[id], &TrackActivity::copy),
                    .input = unite(streams[id], &TrackActivity::input)};
    device.busy = device.compute.united_with(device.communication.united_with(device.copy));
    device.queued = unite(streams[id], &TrackActivity::queued).without(device.busy);
    if (!device.busy.empty()) activity.devices.push_back(std::move(device));
  }
  return activity;
}

std::vector<IntervalSet> Activity::exposed_input() const {
  if (devices.empty()) return {input.without(exchange)};
  std::vector<IntervalSet> exposed;
  exposed.reserve(devices.size());
  for (const OnDevice& device : devices) {
    exposed.push_back(input.united_with(device.input).without(device.busy));
  }
  return exposed;
}

Interval Activity::priced_time(const Profile& profile) const {
  if (!profile.steps.empty() || devices.empty()) return {Duration::min(), Duration::max()};
  Interval work{Duration::max(), Duration::min()};
  for (const OnDevice& device : devices) {
    work = {std::min(work.start, device.busy.intervals().front().start),
            std::max(work.end, device.busy.intervals().back().end)};
  }
  return work;
}

}  // namespace opscope
