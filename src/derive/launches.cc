#include "derive/launches.h"

#include <algorithm>
#include <mutex>

#include "base/parallel/parallel.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

// Finds an op's host executions by name, for formats that link nothing.
class Executions {
 public:
  explicit Executions(const Profile& profile) : profile_(profile) {}

  // The last one to have started by `time`, else the first.
  EventRef find(OpId op, Duration time) {
    std::call_once(indexed_, [this] { index(); });
    const std::vector<Execution>& runs = by_name_[profile_.ops[op].name];
    if (runs.empty()) return {};
    const auto later = std::ranges::upper_bound(runs, time, {}, &Execution::first);
    return (later == runs.begin() ? later : later - 1)->second;
  }

 private:
  using Execution = std::pair<Duration, EventRef>;

  void index() {
    by_name_.resize(profile_.strings.size());
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) {
      const Track& track = profile_.tracks[id];
      if (!track.on_host()) continue;
      for (EventIndex event = 0; event < track.size(); ++event) {
        const OpId op = profile_.label_of(track, event).op;
        if (op == kNone) continue;
        by_name_[profile_.ops[op].name].emplace_back(track.start[event], EventRef{id, event});
      }
    }
    for (std::vector<Execution>& runs : by_name_) {
      if (!std::ranges::is_sorted(runs)) std::ranges::sort(runs);
    }
  }

  const Profile& profile_;
  std::once_flag indexed_;
  std::vector<std::vector<Execution>> by_name_;
};

class Linker {
 public:
  Linker(const Profile& profile, const Causes& causes)
      : profile_(profile), causes_(causes), executions_(profile) {
    enclosing_op_.resize(profile.tracks.size());
    if (std::ranges::any_of(profile.labels,
                            [](const Label& label) { return label.work.in_graph; })) {
      enclosing_label_.resize(profile.tracks.size());
    }
    parallel_for(profile.tracks.size(),
                 [this](size_t id) { index_track(static_cast<TrackId>(id)); });
    for (TrackId id = 0; id < profile.tracks.size(); ++id) {
      const Track& track = profile.tracks[id];
      if (track.size() > 0 && profile.label_of(track, 0).kind == Kind::kProgram) {
        programs_[track.device] = id;
      }
    }
  }

  void find_origins(Track& track, EventIndex first, EventIndex end) {
    std::vector<Origin>& origins = track.origin;
    CauseFinder causes(causes_);
    for (const Link& link :
         std::span(std::ranges::lower_bound(track.effects, first, {}, &Link::event),
                   std::ranges::lower_bound(track.effects, end, {}, &Link::event))) {
      Origin& origin = origins[link.event];
      const EventRef cause = causes.find(link, track.start[link.event]);
      if (link.space == Link::kOpInstance) {
        origin.execution = cause;
      } else if (!origin.launch) {
        origin.launch = cause;
      }
    }
    for (EventIndex event = first; event < end; ++event) {
      const Label& label = profile_.label_of(track, event);
      if (!is_work(label.kind)) continue;
      Origin& origin = origins[event];
      if (!origin.launch) {
        origin.launch = launch_of_program(track.device, track.start[event], causes);
      }
      attribute(label, track.start[event], origin);
      if (!origin.launch) origin.launch = origin.execution;
      fall_back(label, origin);
    }
  }

 private:
  void index_track(TrackId id) {
    const Track& track = profile_.tracks[id];
    if (!track.on_host() || track.causes.empty()) return;
    const auto enclosing = [&](auto is_wanted) {
      std::vector<EventIndex> found(track.size(), kNone);
      for (EventIndex event = 0; event < track.size(); ++event) {
        if (is_wanted(profile_.label_of(track, event))) {
          found[event] = event;
        } else if (track.parent[event] != kNone) {
          found[event] = found[track.parent[event]];
        }
      }
      return found;
    };
    enclosing_op_[id] = enclosing([](const Label& label) { return label.op != kNone; });
    if (enclosing_label_.empty()) return;
    enclosing_label_[id] = enclosing([](const Label& label) {
      return label.kind == Kind::kPython && label.fallback_op != kNone;
    });
  }

  // A TPU's ops are launched as a whole program.
  EventRef launch_of_program(std::uint32_t device, Duration time, CauseFinder& causes) const {
    const auto found = programs_.find(device);
    if (found == programs_.end()) return {};
    const Track& track = profile_.tracks[found->second];
    const auto later = std::ranges::upper_bound(track.start, time);
    if (later == track.start.begin()) return {};
    const auto program = static_cast<EventIndex>(later - track.start.begin() - 1);
    const std::span<const Link> links = links_of(track.effects, program);
    if (links.empty() || time > track.end(program)) return {};
    return causes.find(links.front(), time);
  }

  void attribute(const Label& label, Duration start, Origin& origin) {
    if (origin.launch) {
      const EventIndex op = enclosing_op_[origin.launch.track][origin.launch.index];
      if (op != kNone) origin.execution = {origin.launch.track, op};
      start = profile_.interval_of(origin.launch).start;
    }
    origin.op = origin.execution ? profile_.label_of(origin.execution).op : kNone;
    if (label.op == kNone || label.op == origin.op) return;

    // The file names another op than the one around the launch, and the file wins.
    origin.op = label.op;
    origin.execution = label.instruction == 0 ? executions_.find(label.op, start) : EventRef{};
    if (origin.execution && profile_.ops[label.op].type == 0) {
      origin.op = profile_.label_of(origin.execution).op;
    }
  }

  void fall_back(const Label& label, Origin& origin) const {
    if (label.fallback_op != kNone &&
        (origin.op == kNone ||
         names::kCollectiveWrappers.has(profile_.strings[profile_.ops[origin.op].name]))) {
      origin.op = label.fallback_op;
    }
    if (origin.op != kNone || !origin.launch || !profile_.label_of(origin.launch).work.in_graph)
      return;
    const EventIndex label_around = enclosing_label_[origin.launch.track][origin.launch.index];
    origin.op = profile_
                    .label_of({origin.launch.track,
                               label_around == kNone ? origin.launch.index : label_around})
                    .fallback_op;
  }

  const Profile& profile_;
  const Causes& causes_;
  Executions executions_;
  std::vector<std::vector<EventIndex>> enclosing_op_;
  std::vector<std::vector<EventIndex>> enclosing_label_;  // Only where graphs are launched.
  HashMap<std::uint32_t, TrackId> programs_;
};

}  // namespace

void derive_launches(Profile& profile, const Causes& causes) {
  if (std::ranges::none_of(profile.tracks, &Track::on_device)) return;
  Linker linker(profile, causes);
  parallel_for(profile.tracks.size(), [&](size_t id) {
    constexpr size_t kEventsAtOnce = 1 << 16;
    Track& track = profile.tracks[id];
    if (!track.on_device()) return;
    track.origin.resize(track.size());
    parallel_for((track.size() + kEventsAtOnce - 1) / kEventsAtOnce, [&](size_t part) {
      const size_t end = std::min<size_t>((part + 1) * kEventsAtOnce, track.size());
      linker.find_origins(track, static_cast<EventIndex>(part * kEventsAtOnce),
                          static_cast<EventIndex>(end));
    });
  });
}

}  // namespace opscope
