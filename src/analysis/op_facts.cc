#include "analysis/op_facts.h"

#include <algorithm>

#include "analysis/kernel_sequences.h"
#include "base/text.h"

namespace opscope {
namespace {

// Totals by op; the last is for work with no op.
class Tally {
 public:
  explicit Tally(const Profile& profile) : profile_(profile), totals_(profile.ops.size() + 1) {}

  OpTotals& operator[](OpId op) { return op == kNone ? totals_.back() : totals_[op]; }

  // Where an op shows only as its compiled instructions, each of which runs once an execution, it
  // ran as often as the most frequent of them.
  void count_piece(OpId op, const Label& piece, std::int64_t count) {
    pieces_[{op, piece.instruction, piece.name}] += count;
  }

  void add_to(Side side, OpFacts& facts) {
    // A recompiled function is another program, with other instructions.
    std::map<std::pair<OpId, std::string_view>, std::int64_t> most;
    for (const auto& [piece, count] : pieces_) {
      const std::string_view program = before_first(profile_.strings[std::get<1>(piece)], "/");
      std::int64_t& in_program = most[{std::get<0>(piece), program}];
      in_program = std::max(in_program, count);
    }
    for (const auto& [key, count] : most) (*this)[key.first].count += count;
    for (OpId op = 0; op < totals_.size(); ++op) {
      if (totals_[op].count == 0) continue;
      OpKey key{side, std::string(kNoOp), ""};
      if (op < profile_.ops.size()) {
        key.name = profile_.strings[profile_.ops[op].name];
        key.type = profile_.strings[profile_.ops[op].type];
      }
      facts.ops[key] += totals_[op];
    }
  }

 private:
  const Profile& profile_;
  std::vector<OpTotals> totals_;
  std::map<std::tuple<OpId, StringId, StringId>, std::int64_t> pieces_;
};

void add_host_ops(const Selection& selection, OpFacts& facts) {
  const Profile& profile = selection.profile();
  std::vector<OpTotals> by_label(profile.labels.size());
  for (const Track& track : profile.tracks) {
    if (!track.on_host() || !selection.has_device(track.device)) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (profile.label_of(track, event).op == kNone || !selection.in_steps(track, event)) continue;
      const Duration self = track.self[event];
      by_label[track.label[event]] +=
          {1, track.duration[event], self, track.feeds_pipeline[event] ? self : Duration()};
    }
  }
  Tally tally(profile);
  for (LabelId id = 0; id < by_label.size(); ++id) {
    const Label& label = profile.labels[id];
    OpTotals& totals = by_label[id];
    if (totals.count == 0 || !selection.matches_op(label.op)) continue;
    if (label.instruction != 0) tally.count_piece(label.op, label, std::exchange(totals.count, 0));
    totals.is_wait = label.kind == Kind::kInputWait || label.kind == Kind::kWait;
    tally[label.op] += totals;
  }
  tally.add_to(Side::kHost, facts);
}

// By host event: the device work that it launched, if any.
using Launched = std::vector<std::optional<Duration>>;

void add_launched(std::optional<Duration>& sum, Duration time) {
  sum = std::min(sum.value_or(Duration()) + time, kTimeLimit);
}

// An op's total holds the work of the ops inside it, too.
void add_executions(const Selection& selection, const Track& track, Launched& launched,
                    Tally& tally) {
  for (auto event = static_cast<EventIndex>(launched.size()); event-- > 0;) {
    const std::optional<Duration> work = launched[event];
    if (!work) continue;
    if (track.parent[event] != kNone) add_launched(launched[track.parent[event]], *work);
    const OpId op = selection.profile().label_of(track, event).op;
    if (op != kNone && selection.matches_op(op)) tally[op] += {.count = 1, .total = *work};
  }
}

void add_device_ops(const Selection& selection, OpFacts& facts) {
  const Profile& profile = selection.profile();
  Tally tally(profile);
  std::vector<Launched> launched(profile.tracks.size());
  HashMap<std::uint64_t, std::int64_t> pieces;  // By op and label.
  KernelSequences sequences;
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_device() || !selection.has_device(track.device)) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (!is_work(profile.label_of(track, event).kind) || !selection.in_steps(track, event))
        continue;
      const Origin& origin = track.origin[event];
      const Duration self = track.self[event];
      const bool is_linked = origin.execution && profile.label_of(origin.execution).op == origin.op;
      if (is_linked) {
        Launched& on_thread = launched[origin.execution.track];
        on_thread.resize(profile.tracks[origin.execution.track].size());
        add_launched(on_thread[origin.execution.index], self);
      }
      if (!selection.matches_op(origin.op)) continue;
      tally[origin.op].self += self;
      if (is_linked) continue;
      tally[origin.op].total += origin.op == kNone ? self : track.duration[event];
      if (origin.op == kNone) {
        ++tally[kNone].count;
      } else if (profile.label_of(track, event).instruction != 0) {
        ++pieces[std::uint64_t{origin.op} << 32 | track.label[event]];
      } else {
        sequences.add(id, track.device, origin.op, track.label[event]);
      }
    }
  }
  sequences.for_each([&](OpId op, std::int64_t count) { tally[op].count += count; });
  for (const auto& [key, count] : pieces) {
    tally.count_piece(static_cast<OpId>(key >> 32), profile.labels[static_cast<LabelId>(key)],
                      count);
  }
  for (TrackId id = 0; id < launched.size(); ++id) {
    add_executions(selection, profile.tracks[id], launched[id], tally);
  }
  tally.add_to(Side::kDevice, facts);
}

}  // namespace

OpFacts OpFacts::of(const Selection& selection) {
  OpFacts facts;
  add_host_ops(selection, facts);
  add_device_ops(selection, facts);
  return facts;
}

}  // namespace opscope
