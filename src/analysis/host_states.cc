#include "analysis/host_states.h"

#include "base/parallel.h"
#include "profile/sweep.h"

namespace opscope {
namespace {

// Marks each launch and its ancestors as kLaunch, and the call of a copy as kCopy.
void mark_launches(const Profile& profile, std::vector<std::vector<HostState>>& states) {
  for (const Track& track : profile.tracks) {
    for (EventIndex event = 0; event < track.origin.size(); ++event) {
      const Origin& origin = track.origin[event];
      for (const EventRef cause : {origin.launch, origin.execution}) {
        if (!cause) continue;
        const std::vector<EventIndex>& parents = profile.tracks[cause.track].parent;
        std::vector<HostState>& marks = states[cause.track];
        for (EventIndex up = cause.index; up != kNone && marks[up] == HostState::kOp;) {
          marks[up] = HostState::kLaunch;
          up = parents[up];
        }
      }
      if (origin.launch && crosses_host_link(profile.label_of(track, event)) &&
          profile.label_of(origin.launch).kind == Kind::kLaunch) {
        states[origin.launch.track][origin.launch.index] = HostState::kCopy;
      }
    }
  }
}

HostState state_of(const Label& label, HostState mark, HostState around) {
  if (label.kind == Kind::kInputWait) return HostState::kElsewhere;
  if (label.kind == Kind::kWait || label.kind == Kind::kExchange) return HostState::kWait;
  if (label.kind == Kind::kLaunch) return std::min(mark, HostState::kLaunch);
  if (around == HostState::kLaunch) return around;
  if (label.op != kNone) return mark;
  if (around <= HostState::kOp || around == HostState::kWait) return around;
  const bool is_program = label.kind == Kind::kPython || label.kind == Kind::kStepMarker;
  return is_program ? HostState::kPython : HostState::kRuntime;
}

void settle_states(const Profile& profile, const Track& track, std::vector<HostState>& states) {
  for (EventIndex event = 0; event < track.size(); ++event) {
    const EventIndex parent = track.parent[event];
    // With no framework, ops are the program's own ranges, and one may do anything within another.
    const bool is_own_range =
        profile.framework == Framework::kUnknown && profile.label_of(track, event).op != kNone;
    states[event] =
        track.feeds_pipeline[event]
            ? HostState::kElsewhere
            : state_of(profile.label_of(track, event), states[event],
                       parent == kNone || is_own_range ? HostState::kPython : states[parent]);
  }
}

template <class Visit>
void for_each_own_piece(const Track& track, Visit visit) {
  for_each_self_interval(
      track, [&](EventIndex event) { return !track.feeds_pipeline[event]; }, visit);
}

}  // namespace

HostStates HostStates::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const size_t tracks = profile.tracks.size();
  HostStates host;
  for (const Track& track : profile.tracks) {
    host.by_event_.emplace_back(track.on_host() ? track.size() : 0, HostState::kOp);
  }
  mark_launches(profile, host.by_event_);

  std::array<std::vector<IntervalSet>, kStates> sets;
  sets.fill(std::vector<IntervalSet>(tracks));
  std::vector<IntervalSet> running(tracks);
  std::vector<IntervalSet> stirring(tracks);
  parallel_for(tracks, [&](size_t id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host()) return;
    settle_states(profile, track, host.by_event_[id]);
    for_each_own_piece(track, [&](EventIndex event, Interval own) {
      stirring[id].append({own.start, own.start + kStillness});
      stirring[id].append({own.end, own.end + kStillness});
      const HostState state = host.by_event_[id][event];
      if (state == HostState::kElsewhere) return;
      sets[static_cast<size_t>(state)][id].append(own);
      const bool is_blocked = track.duration[event] >= kBlockedCall &&
                              profile.label_of(track, event).kind == Kind::kLaunch;
      if (state <= HostState::kOp && !is_blocked) running[id].append(own);
    });
  });
  for (size_t state = 0; state < kStates; ++state) {
    host.sets_[state] = IntervalSet::unite(std::move(sets[state]));
  }
  host.running_ = IntervalSet::unite(std::move(running));
  host.stirring_ = IntervalSet::unite(std::move(stirring));
  return host;
}

void HostStates::attribute(const Profile& profile, IntervalSet where,
                           const std::function<void(EventRef, Interval)>& visit) const {
  struct Piece {
    Interval time;
    EventIndex event;
  };
  // A wait for input says more than whatever another thread has open around it.
  const auto rank_of = [](HostState state) {
    return state == HostState::kElsewhere ? 2 * static_cast<int>(HostState::kOp) + 1
                                          : 2 * static_cast<int>(state);
  };
  std::map<std::pair<int, TrackId>, std::vector<Piece>> pieces;
  for (TrackId id = 0; id < profile.tracks.size() && !where.empty(); ++id) {
    if (!profile.tracks[id].on_host()) continue;
    for_each_own_piece(profile.tracks[id], [&](EventIndex event, Interval own) {
      if (where.overlapping(own).empty()) return;
      pieces[{rank_of(by_event_[id][event]), id}].push_back({own, event});
    });
  }
  // Of two threads in one state, that with more events is at work, and the other waits for it.
  std::vector<const decltype(pieces)::value_type*> in_turn;
  in_turn.reserve(pieces.size());
  for (const auto& entry : pieces) in_turn.push_back(&entry);
  std::ranges::stable_sort(in_turn, {}, [](const auto* entry) {
    return std::pair(entry->first.first, -std::ssize(entry->second));
  });
  for (const auto* entry : in_turn) {
    const auto& [key, on_track] = *entry;
    IntervalSet taken;
    for (const auto& [time, event] : on_track) {
      for (const Interval& open : where.overlapping(time)) {
        visit(enclosing_op(profile, {key.second, event}),
              {std::max(open.start, time.start), std::min(open.end, time.end)});
      }
      taken.append(time);
    }
    where = where.without(taken);
  }
  for (const Interval& untraced : where.intervals()) visit({}, untraced);
}

EventRef enclosing_op(const Profile& profile, EventRef event) {
  // Real stacks of frames are far shallower; a forged one must not make this quadratic.
  constexpr int kFurthest = 64;
  const Track& track = profile.tracks[event.track];
  EventIndex up = event.index;
  for (int hops = 0; up != kNone && hops < kFurthest; ++hops, up = track.parent[up]) {
    if (profile.label_of(track, up).op != kNone) return {event.track, up};
  }
  return event;
}

std::string_view display_name(const Profile& profile, EventRef event) {
  const Label& label = profile.label_of(event);
  return profile.strings[label.op == kNone ? label.name : profile.ops[label.op].name];
}

bool crosses_host_link(const Label& label) {
  const CopyKind kind = label.work.copy_kind;
  return label.kind == Kind::kCopy && kind <= CopyKind::kDeviceToHost;
}

}  // namespace opscope
