#include "derive/activity/host_states.h"

#include <queue>

#include "base/nearly_sorted.h"
#include "base/parallel/parallel.h"
#include "import/names/frameworks.h"
#include "model/sweep.h"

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
  const bool ops_are_ranges = conventions_of(profile.framework).ops_are_ranges;
  for (EventIndex event = 0; event < track.size(); ++event) {
    const EventIndex parent = track.parent[event];
    const bool is_own_range = ops_are_ranges && profile.label_of(track, event).op != kNone;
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

// Time that an event has to itself on its thread. Where threads overlap, the lowest turn wins.
struct OwnPiece {
  Interval time;
  EventRef event;
  size_t turn = 0;
};

// Those that touch `where`, in start order.
std::vector<OwnPiece> pieces_within(const Profile& profile, const HostStates& host,
                                    const IntervalSet& where) {
  // A wait for input says more than whatever another thread has open around it.
  const auto rank_of = [](HostState state) {
    return state == HostState::kElsewhere ? (2 * static_cast<size_t>(HostState::kOp)) + 1
                                          : 2 * static_cast<size_t>(state);
  };
  const size_t tracks = profile.tracks.size();
  // By rank, then by track.
  std::vector<std::vector<OwnPiece>> groups(2 * static_cast<size_t>(HostState::kElsewhere) *
                                            tracks);
  parallel_for(tracks, [&](size_t id) {
    if (!profile.tracks[id].on_host()) return;
    IntervalCursor wanted(where);
    for_each_own_piece(profile.tracks[id], [&](EventIndex index, Interval own) {
      if (wanted.overlapping(own).empty()) return;
      const EventRef event{static_cast<TrackId>(id), index};
      const size_t rank = rank_of(host.of_event(event));
      groups[(rank * tracks) + id].push_back({own, event, rank});
    });
  });
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  // Of two threads in one state, that with more events is at work, and the other waits for it.
  std::ranges::stable_sort(groups, {}, [](const auto& group) {
    return std::pair(group.front().turn, -std::ssize(group));
  });
  size_t count = 0;
  for (const auto& group : groups) count += group.size();
  std::vector<OwnPiece> pieces;
  pieces.reserve(count);
  for (size_t turn = 0; turn < groups.size(); ++turn) {
    for (const OwnPiece& piece : std::exchange(groups[turn], {})) {
      pieces.push_back({piece.time, piece.event, turn});
    }
  }
  sort_nearly_sorted(pieces,
                     [](const auto& a, const auto& b) { return a.time.start < b.time.start; });
  return pieces;
}

// Calls `visit(event, interval)` in time order, for each stretch during which one piece wins.
template <class Visit>
void for_each_first_in_turn(const std::vector<OwnPiece>& pieces, Visit visit) {
  const auto yields = [](const OwnPiece& a, const OwnPiece& b) { return a.turn > b.turn; };
  std::priority_queue<OwnPiece, std::vector<OwnPiece>, decltype(yields)> open;
  Duration now = Duration::min();
  const auto give = [&](Duration until) {
    if (now < until) visit(open.top().event, Interval{std::exchange(now, until), until});
  };
  const auto close_until = [&](Duration time) {
    for (; !open.empty() && open.top().time.end <= time; open.pop()) give(open.top().time.end);
  };
  for (const OwnPiece& piece : pieces) {
    close_until(piece.time.start);
    if (open.empty()) now = piece.time.start;
    if (!open.empty() && yields(open.top(), piece)) give(piece.time.start);
    open.push(piece);
  }
  close_until(Duration::max());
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
  std::vector<IntervalSet> recently_active(tracks);
  const bool has_devices = std::ranges::any_of(profile.tracks, &Track::on_device);
  parallel_for(tracks, [&](size_t id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host()) return;
    settle_states(profile, track, host.by_event_[id]);
    running[id].reserve(track.size());
    for (const HostState usual : {HostState::kLaunch, HostState::kOp, HostState::kRuntime}) {
      sets[static_cast<size_t>(usual)][id].reserve(track.size());
    }
    for_each_own_piece(track, [&](EventIndex event, Interval own) {
      if (has_devices) {
        recently_active[id].append({own.start, own.start + kStillness});
        recently_active[id].append({own.end, own.end + kStillness});
      }
      const HostState state = host.by_event_[id][event];
      if (state == HostState::kElsewhere) return;
      sets[static_cast<size_t>(state)][id].append(own);
      const bool is_blocked = track.duration[event] >= kBlockedCall &&
                              profile.label_of(track, event).kind == Kind::kLaunch;
      if (state <= HostState::kOp && state != HostState::kCopy && !is_blocked)
        running[id].append(own);
    });
  });
  parallel_for(kStates + 1, [&](size_t state) {
    (state < kStates ? host.sets_[state] : host.running_) =
        IntervalSet::unite(std::move(state < kStates ? sets[state] : running));
  });
  host.recently_active_ = IntervalSet::unite(std::move(recently_active));
  return host;
}

void HostStates::attribute(const Profile& profile, const IntervalSet& where,
                           const std::function<void(EventRef, Interval)>& visit) const {
  if (where.empty()) return;
  IntervalSet traced;
  IntervalCursor wanted(where);
  for_each_first_in_turn(pieces_within(profile, *this, where), [&](EventRef event, Interval time) {
    for (const Interval& open : wanted.overlapping(time)) {
      visit(event, {std::max(open.start, time.start), std::min(open.end, time.end)});
    }
    traced.append(time);
  });
  const IntervalSet untraced = where.without(traced);
  for (const Interval& time : untraced.intervals()) visit({}, time);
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
