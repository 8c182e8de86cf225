#include "derive/step_windows.h"

#include <algorithm>

#include "derive/repetition.h"
#include "import/names/pytorch_ranges.h"

namespace opscope {
namespace {

struct Occurrence {
  Interval time;
  LabelId label;
};

// The outermost wanted events of the wanted tracks, pipeline work aside, in start order.
template <class WantedTrack, class WantedLabel>
std::vector<Occurrence> outermost(const Profile& profile, WantedTrack wanted_track,
                                  WantedLabel wanted_label) {
  std::vector<Occurrence> found;
  if (std::ranges::none_of(profile.labels, wanted_label)) return found;
  for (const Track& track : profile.tracks) {
    if (!std::invoke(wanted_track, track)) continue;
    Duration covered_until = Duration::min();
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (track.start[event] < covered_until || !wanted_label(profile.label_of(track, event)) ||
          (track.on_host() && track.feeds_pipeline[event])) {
        continue;
      }
      found.push_back({track.interval(event), track.label[event]});
      covered_until = track.end(event);
    }
  }
  std::ranges::stable_sort(found, [](const Occurrence& a, const Occurrence& b) {
    return std::pair(a.time.start, b.time.end) < std::pair(b.time.start, a.time.end);
  });
  return found;
}

std::vector<Step> steps_from_markers(const Profile& profile, bool (Track::*side)() const,
                                     std::int64_t first_step) {
  // An engine's markers know the batch, where the profiler's own only count.
  const bool serves = std::ranges::any_of(profile.labels, is_serving, &Label::step_kind);
  const auto is_marker = [&](const Label& label) {
    return label.kind == Kind::kStepMarker && is_serving(label.step_kind) == serves;
  };
  std::vector<Step> steps;
  for (const auto& [time, id] : outermost(profile, side, is_marker)) {
    const Label& label = profile.labels[id];
    Interval own = time;
    if (!steps.empty() && time.start < steps.back().host_time.end) {
      // Replicas and cores each mark the same step.
      Interval& previous = steps.back().host_time;
      if (serves || label.step_number == steps.back().number)
        previous.end = std::max(previous.end, time.end);
      if (time.end <= previous.end) continue;
      own.start = previous.end;
    }
    steps.push_back({.number = label.step_number.value_or(first_step + std::ssize(steps)),
                     .kind = label.step_kind,
                     .tokens = label.step_tokens,
                     .host_time = own});
  }
  // A marker with no length, such as an instant event, lasts until the next.
  for (size_t i = 0; i < steps.size(); ++i) {
    Interval& time = steps[i].host_time;
    if (time.length() > Duration(1)) continue;
    time.end = i + 1 < steps.size() ? steps[i + 1].host_time.start : profile.length;
  }
  return steps;
}

std::vector<Step> steps_between(const std::vector<Occurrence>& events,
                                const std::vector<size_t>& bounds) {
  std::vector<Step> steps;
  for (size_t pass = 0; pass + 1 < bounds.size(); ++pass) {
    Interval time{events[bounds[pass]].time.start, events[bounds[pass]].time.start};
    if (pass + 2 < bounds.size()) {
      time.end = events[bounds[pass + 1]].time.start;
    } else {
      for (size_t i = bounds[pass]; i < bounds.back(); ++i) {
        time.end = std::max(time.end, events[i].time.end);
      }
    }
    steps.push_back({.inferred = true, .host_time = time});
  }
  return steps;
}

std::vector<size_t> loop_bounds(const Profile& profile, const std::vector<Occurrence>& events) {
  std::vector<std::uint32_t> names;
  names.reserve(events.size());
  for (const Occurrence& event : events) {
    const Label& label = profile.labels[event.label];
    names.push_back(label.op == kNone ? label.name : profile.ops[label.op].name);
  }
  return find_repetition(names);
}

// With no loop to be seen, the function that took the most time is the step.
std::vector<size_t> main_call_bounds(const Profile& profile, const std::vector<Occurrence>& calls) {
  const auto name_of_call = [&](const Occurrence& call) { return profile.labels[call.label].name; };
  HashMap<StringId, WideDuration> totals;
  for (const Occurrence& call : calls) totals[name_of_call(call)] += call.time.length();
  const StringId main = name_of_call(*std::ranges::max_element(
      calls, {}, [&](const Occurrence& call) { return totals[name_of_call(call)]; }));
  std::vector<size_t> bounds;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (name_of_call(calls[i]) == main) bounds.push_back(i);
  }
  bounds.push_back(bounds.back() + 1);
  return bounds;
}

// A step runs each of the model's layers, where a pass of a loop over them runs only its own.
bool is_loop_over_layers(const Profile& profile, size_t passes) {
  HashMap<StringId, size_t> calls;
  for (const Label& label : profile.labels) {
    if (names_a_layer(profile.strings[label.name])) calls[label.name] = 0;
  }
  if (calls.empty()) return false;
  for (const Track& track : profile.tracks) {
    if (!track.on_host()) continue;
    for (const LabelId label : track.label) {
      if (const auto layer = calls.find(profile.labels[label].name); layer != calls.end())
        ++layer.value();
    }
  }
  const auto is_rare = [&](const auto& layer) { return layer.second * 2 < passes; };
  return std::ranges::count_if(calls, is_rare) * 2 > std::ssize(calls);
}

}  // namespace

std::vector<Step> steps_from_host_markers(const Profile& profile, std::int64_t first_step) {
  return steps_from_markers(profile, &Track::on_host, first_step);
}

std::vector<Step> steps_from_device_markers(const Profile& profile, std::int64_t first_step) {
  return steps_from_markers(profile, &Track::on_device, first_step);
}

std::vector<Step> steps_from_session_runs(const Profile& profile) {
  std::vector<Step> steps;
  steps.reserve(profile.session_runs.size());
  for (const Interval& run : profile.session_runs) {
    steps.push_back({.inferred = true, .host_time = run});
  }
  return steps;
}

std::vector<Step> steps_from_calls(const Profile& profile) {
  const std::vector<Occurrence> calls = outermost(
      profile, &Track::on_host, [](const Label& label) { return label.kind == Kind::kCall; });
  if (calls.empty()) return {};
  const std::vector<size_t> loop = loop_bounds(profile, calls);
  return steps_between(calls, loop.empty() ? main_call_bounds(profile, calls) : loop);
}

std::vector<Step> steps_from_repetition(const Profile& profile) {
  std::vector<Occurrence> events =
      outermost(profile, &Track::on_host, [](const Label& label) { return label.op != kNone; });
  const bool on_device = events.empty();
  if (on_device) {
    // Other devices do the same at the same time, which is no loop.
    const auto first = std::ranges::find_if(profile.tracks, &Track::on_device);
    events = outermost(
        profile,
        [&](const Track& track) { return track.on_device() && track.device == first->device; },
        [](const Label& label) { return is_work(label.kind); });
  }
  std::vector<Step> steps = steps_between(events, loop_bounds(profile, events));
  if (!steps.empty() && is_loop_over_layers(profile, steps.size())) return {};
  for (Step& step : steps) step.marked_on_device = on_device;
  return steps;
}

}  // namespace opscope
