#include "features/ops/op_facts.h"

#include <algorithm>

#include "features/ops/implied_executions.h"

namespace opscope {
namespace {

// One side's totals by op; the last are for work with no op.
class Tally {
 public:
  explicit Tally(const Profile& profile)
      : implied(profile), profile_(profile), totals_(profile.ops.size() + 1) {}

  OpTotals& operator[](OpId op) { return op == kNone ? totals_.back() : totals_[op]; }

  void add_to(Side side, OpFacts& facts) {
    for (const auto& [op, count] : implied.take()) totals_[op].count += count;
    for (OpId op = 0; op < totals_.size(); ++op) {
      if (totals_[op].count == 0) continue;
      facts.ops[OpKey::of(profile_, side, op < profile_.ops.size() ? op : kNone)] += totals_[op];
    }
  }

  ImpliedExecutions implied;

 private:
  const Profile& profile_;
  std::vector<OpTotals> totals_;
};

// Tells, event by event in start order, whether an op runs inside a run of itself.
class Recursion {
 public:
  explicit Recursion(const Profile& profile) : open_until_(profile.ops.size()) {}

  void start_track() { ++track_; }
  bool is_inner(OpId op, Interval time) {
    auto& [track, end] = open_until_[op];
    if (track == track_ && time.start < end && time.end <= end) return true;
    track = track_;
    end = time.end;
    return false;
  }

 private:
  std::vector<std::pair<std::uint32_t, Duration>> open_until_;
  std::uint32_t track_ = 0;
};

void add_host_ops(const Selection& selection, OpFacts& facts) {
  const Profile& profile = selection.profile();
  std::vector<OpTotals> by_label(profile.labels.size());
  Recursion recursion(profile);
  for (const Track& track : profile.tracks) {
    if (!track.on_host() || !selection.has_device(track.device)) continue;
    recursion.start_track();
    for (EventIndex event = 0; event < track.size(); ++event) {
      const OpId op = profile.label_of(track, event).op;
      if (op == kNone || !selection.in_steps(track, event)) continue;
      const Duration self = track.self[event];
      by_label[track.label[event]] +=
          {1, recursion.is_inner(op, track.interval(event)) ? Duration() : track.duration[event],
           self, track.feeds_pipeline[event] ? self : Duration()};
    }
  }
  Tally tally(profile);
  for (LabelId id = 0; id < by_label.size(); ++id) {
    const Label& label = profile.labels[id];
    OpTotals& totals = by_label[id];
    if (totals.count == 0 || !selection.matches_op(label.op)) continue;
    if (label.instruction != 0) {
      tally.implied.add_instruction(label.op, id, std::exchange(totals.count, 0));
    }
    totals.is_wait = label.kind == Kind::kInputWait || label.kind == Kind::kWait;
    tally[label.op] += totals;
  }
  tally.add_to(Side::kHost, facts);
}

// By host event: the device work that it launched.
using Launched = std::vector<Duration>;
constexpr Duration kLaunchedNothing = Duration::min();

void add_launched(Duration& sum, Duration time) {
  sum = std::min(std::max(sum, Duration()) + time, kTimeLimit);
}

// An op's total holds the work of the ops inside it, too.
void add_executions(const Selection& selection, const Track& track, Launched& launched,
                    Recursion& recursion, Tally& tally) {
  for (auto event = static_cast<EventIndex>(launched.size()); event-- > 0;) {
    if (launched[event] != kLaunchedNothing && track.parent[event] != kNone)
      add_launched(launched[track.parent[event]], launched[event]);
  }
  recursion.start_track();
  for (EventIndex event = 0; event < launched.size(); ++event) {
    if (launched[event] == kLaunchedNothing) continue;
    const OpId op = selection.profile().label_of(track, event).op;
    if (op == kNone || !selection.matches_op(op)) continue;
    tally[op] +=
        {.count = 1,
         .total = recursion.is_inner(op, track.interval(event)) ? Duration() : launched[event]};
  }
}

void add_device_ops(const Selection& selection, OpFacts& facts) {
  const Profile& profile = selection.profile();
  Tally tally(profile);
  std::vector<Launched> launched(profile.tracks.size());
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_device() || !selection.has_device(track.device)) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (!is_work(profile.label_of(track, event).kind) || !selection.in_steps(track, event))
        continue;
      const Origin& origin = track.origin[event];
      const Duration self = track.self[event];
      const bool is_linked = has_recorded_execution(profile, origin);
      if (is_linked) {
        Launched& on_thread = launched[origin.execution.track];
        on_thread.resize(profile.tracks[origin.execution.track].size(), kLaunchedNothing);
        add_launched(on_thread[origin.execution.index], self);
      }
      if (!selection.matches_op(origin.op)) continue;
      tally[origin.op].self += self;
      if (is_linked) continue;
      tally[origin.op].total += origin.op == kNone ? self : track.duration[event];
      if (origin.op == kNone) {
        ++tally[kNone].count;
      } else {
        tally.implied.add_work(origin.op, {id, event});
      }
    }
  }
  Recursion recursion(profile);
  for (TrackId id = 0; id < launched.size(); ++id) {
    add_executions(selection, profile.tracks[id], launched[id], recursion, tally);
  }
  tally.add_to(Side::kDevice, facts);
}

}  // namespace

OpKey OpKey::of(const Profile& profile, Side side, OpId op) {
  if (op == kNone) return {side, std::string(kNoOp), ""};
  return {side, std::string(profile.strings[profile.ops[op].name]),
          std::string(profile.strings[profile.ops[op].type])};
}

OpFacts OpFacts::of(const Selection& selection) {
  OpFacts facts;
  add_host_ops(selection, facts);
  add_device_ops(selection, facts);
  return facts;
}

}  // namespace opscope
