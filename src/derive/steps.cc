#include "derive/steps.h"

#include <algorithm>

#include "base/parallel/parallel.h"
#include "derive/pauses.h"
#include "derive/step_windows.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

// Steps that miss most of the work would describe something else than the profile.
constexpr double kLeastInferredShare = 0.5;

// A server that starts no step for this long, and for longer than the last took, has no request.
constexpr Duration kNoRequests = std::chrono::milliseconds(10);

struct WorkItem {
  EventRef event;
  Duration requested;  // By the host; its own start when no launch is known.
  bool holds_up_step;
};

std::vector<WorkItem> list_work(const Profile& profile, const RequestTimes& requests) {
  std::vector<WorkItem> items;
  size_t events = 0;
  for (const Track& track : profile.tracks) events += track.origin.size();
  items.reserve(events);
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_device()) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (!is_work(profile.label_of(track, event).kind) || profile.is_earlier(track, event))
        continue;
      const EventRef launch = track.origin[event].launch;
      // A copy that prefetches a later batch is not waited for.
      items.push_back({{id, event},
                       launch ? requests.of(launch) : track.start[event],
                       launch && !profile.tracks[launch.track].feeds_pipeline[launch.index]});
    }
  }
  return items;
}

template <class Wanted>
double share_of_work(const Profile& profile, const std::vector<WorkItem>& work, Wanted wanted) {
  WideDuration all{};
  WideDuration part{};
  for (const WorkItem& item : work) {
    const Duration time = profile.tracks[item.event.track].self[item.event.index];
    all += time;
    if (wanted(item)) part += time;
  }
  return all == Duration::zero() ? 1 : share(part, all);
}

std::vector<Step> infer_steps(const Profile& profile, const std::vector<WorkItem>& work) {
  for (const auto find : {steps_from_session_runs, steps_from_calls, steps_from_repetition}) {
    std::vector<Step> steps = find(profile);
    const auto in_a_step = [&](const WorkItem& item) {
      return issuing_step(steps, steps.front().marked_on_device
                                     ? profile.interval_of(item.event).start
                                     : item.requested) != kNone;
    };
    if (!steps.empty() && share_of_work(profile, work, in_a_step) >= kLeastInferredShare) {
      return steps;
    }
  }
  return {};
}

// No later pass ends the last one. Work of unknown origin that starts when it would have in the
// pass before is still its own.
void close_last_step(Profile& profile, const std::vector<WorkItem>& work) {
  if (profile.steps.size() < 2) return;
  Interval& last = profile.steps.back().host_time;
  const Interval usual{last.start, last.start + profile.steps.end()[-2].host_time.length()};
  for (const WorkItem& item : work) {
    const bool has_origin =
        static_cast<bool>(profile.tracks[item.event.track].origin[item.event.index].launch);
    if (!has_origin && usual.contains(item.requested))
      last.end = std::max(last.end, profile.interval_of(item.event).end);
  }
}

// An engine marks only the forward pass. Sampling and scheduling come between two markers.
void extend_serving_steps(Profile& profile) {
  std::vector<Step>& steps = profile.steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!is_serving(steps[i].kind)) continue;
    steps[i].host_time.end = i + 1 < steps.size() ? steps[i + 1].host_time.start : profile.length;
  }
}

void trim_serving_steps(std::vector<Step>& steps) {
  for (Step& step : steps) {
    const Duration rest = step.host_time.end - step.time.end;
    if (&step == &steps.back() || rest > std::max(kNoRequests, step.time.length())) {
      step.host_time.end = std::min(step.host_time.end, step.time.end);
    }
    step.time.end = std::max(step.time.end, step.host_time.end);
  }
}

void assign_work(Profile& profile, const std::vector<WorkItem>& work, Duration earliest) {
  std::vector<Step>& steps = profile.steps;
  for (Step& each : steps) each.time = each.host_time;
  extend_serving_steps(profile);
  std::uint32_t step = kNone;
  for (const WorkItem& item : work) {
    if (step == kNone || !steps[step].host_time.contains(item.requested)) {
      step = issuing_step(steps, item.requested);
    }
    profile.tracks[item.event.track].origin[item.event.index].step = step;
    if (step == kNone || !item.holds_up_step) continue;
    steps[step].time.end = std::max(steps[step].time.end, profile.interval_of(item.event).end);
  }
  trim_serving_steps(steps);
  for (Step& each : steps) {
    each.time.start = std::max(each.time.start, earliest);
    earliest = each.time.end = std::max(each.time.end, each.time.start);
  }
}

}  // namespace

void derive_steps(Profile& profile, const RequestTimes& requests, Interval recorded,
                  std::int64_t first_step) {
  std::vector<WorkItem> work;
  in_parallel([&] { work = list_work(profile, requests); },
              [&] { profile.steps = steps_from_host_markers(profile, first_step); });

  // A host's markers say little about work that cannot be traced back to them.
  const auto has_launch = [](const WorkItem& item) { return item.holds_up_step; };
  if (profile.steps.empty() || share_of_work(profile, work, has_launch) < kLeastInferredShare) {
    if (std::vector<Step> on_device = steps_from_device_markers(profile, first_step);
        !on_device.empty()) {
      profile.steps = std::move(on_device);
      for (Step& step : profile.steps) step.marked_on_device = true;
    }
  }
  if (profile.steps.empty()) {
    profile.steps = infer_steps(profile, work);
    for (Step& step : profile.steps) step.number = first_step++;
    close_last_step(profile, work);
  }
  if (!profile.steps.empty() && profile.steps.front().marked_on_device) {
    for (WorkItem& item : work) item.requested = profile.interval_of(item.event).start;
  }
  while (profile.steps.size() > 1 && profile.steps.back().host_time.end > recorded.end) {
    profile.steps.pop_back();
  }
  cut_out_pauses(profile);
  assign_work(profile, work, recorded.start);
}

}  // namespace opscope
