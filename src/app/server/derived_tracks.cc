#include "app/server/derived_tracks.h"

#include <algorithm>

#include "derive/activity/model_map.h"
#include "features/model/model_facts.h"
#include "features/steps/idle_facts.h"

namespace opscope::server {
namespace {

// Shorter gaps are the pace of any device, and would double a timeline's events.
constexpr Duration kLeastIdle = std::chrono::microseconds(10);

class TrackDrawer {
 public:
  explicit TrackDrawer(const Profile& profile)
      : drawn_{.host = profile.host,
               .rank = profile.rank,
               .participant = profile.participant,
               .file_number = profile.file_number,
               .offset = profile.offset,
               .shift = profile.shift,
               .length = profile.length,
               .devices = profile.devices,
               .processes = profile.processes,
               .steps = profile.steps} {}

  Track& add_track(const Track& beside, const char* name, Track::Role role) {
    return drawn_.tracks.emplace_back(
        Track{.process = beside.process, .device = beside.device, .name = name, .role = role});
  }

  LabelId label(std::string_view name, Kind kind = Kind::kOther) {
    const StringId text = drawn_.strings.intern(name);
    const auto [entry, is_new] = labels_.try_emplace(text, drawn_.labels.size());
    if (is_new) drawn_.labels.push_back({.name = text, .kind = kind});
    return entry->second;
  }

  Profile finish() && { return std::move(drawn_); }

 private:
  Profile drawn_;
  HashMap<StringId, LabelId> labels_;
};

// Neighbours of one phase make a span, and inside it those of one layer.
void draw_layers(const ModelMap& map, const Profile& profile, std::vector<EventRef>& work,
                 TrackDrawer& drawer) {
  std::ranges::stable_sort(work, {},
                           [&](EventRef event) { return profile.interval_of(event).start; });
  std::vector<LabelId> labels;
  for (const ModelMap::Layer& layer : map.layers()) labels.push_back(drawer.label(layer.path));
  Track& track =
      drawer.add_track(profile.tracks[work.front().track], "layers", Track::Role::kMirror);
  std::vector<EventIndex> open;
  std::vector<LabelId> path;
  std::optional<std::pair<Phase, std::uint32_t>> previous;
  const bool on_host = profile.tracks[work.front().track].on_host();
  auto next = profile.steps.begin();
  for (const EventRef event : work) {
    const auto [phase, layer] = map.spot_of(event);
    if (phase == Phase::kCommunication) continue;
    const Interval time = profile.interval_of(event);
    // No span reaches over a step's start.
    for (; next != profile.steps.end() &&
           (on_host ? next->host_time : next->time).start <= time.start;
         ++next) {
      open.clear();
      previous.reset();
    }
    if (std::exchange(previous, std::pair(phase, layer)) != std::pair(phase, layer)) {
      path.clear();
      for (std::uint32_t id = layer; id != kNone; id = map.layers()[id].parent)
        path.push_back(labels[id]);
      path.push_back(drawer.label(name_of(phase), Kind::kCall));
      std::ranges::reverse(path);
      const auto ended = std::ranges::mismatch(open, path, {}, [&](EventIndex each) {
                           return track.label[each];
                         }).in1;
      for (const EventIndex each : std::span(ended, open.end()))
        track.duration[each] = std::min(track.duration[each], time.start - track.start[each]);
      open.erase(ended, open.end());
      while (open.size() < path.size())
        open.push_back(track.add(time.start, {}, path[open.size()]));
    }
    for (const EventIndex each : open)
      track.duration[each] = std::max(track.duration[each], time.end - track.start[each]);
  }
}

void draw_idle(const IdleBlame::OnDevice& device, const Track& beside, TrackDrawer& drawer) {
  std::vector<std::pair<Interval, IdleCause>> gaps;
  for (size_t cause = 0; cause < kIdleCauses; ++cause) {
    for (const Interval& gap : device.by_cause[cause].intervals()) {
      if (gap.length() >= kLeastIdle) gaps.emplace_back(gap, static_cast<IdleCause>(cause));
    }
  }
  std::ranges::sort(gaps, {}, [](const auto& gap) { return gap.first.start; });
  Track& track = drawer.add_track(beside, "idle: the host is", Track::Role::kAsync);
  for (const auto& [time, cause] : gaps)
    track.add(time.start, time.length(),
              drawer.label(meaning_of(cause),
                           cause == IdleCause::kInput ? Kind::kInputWait : Kind::kWait));
}

}  // namespace

Profile derived_tracks(const Profile& profile) {
  const Request everything;
  const Selection selection(profile, everything);
  TrackDrawer drawer(profile);
  if (const auto& map = selection.shared<ModelMap>(); !map.layers().empty()) {
    std::map<std::uint32_t, std::vector<EventRef>> by_device;
    for_each_model_event(selection, [&](const Track& track, EventRef event) {
      if (track.on_device() || !track.feeds_pipeline[event.index])
        by_device[track.device].push_back(event);
    });
    for (auto& [device, work] : by_device) draw_layers(map, profile, work, drawer);
  }
  for (const IdleBlame::OnDevice& device : selection.shared<IdleBlame>().devices) {
    const auto beside = std::ranges::find_if(profile.tracks, [&](const Track& track) {
      return track.on_device() && track.device == device.device;
    });
    draw_idle(device, *beside, drawer);
  }
  return std::move(drawer).finish();
}

}  // namespace opscope::server
