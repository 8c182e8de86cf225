#include "analysis/diff/step_samples.h"

#include <algorithm>

#include "analysis/kernel_sequences.h"

namespace opscope {
namespace {

using Use = StepSamples::Use;

void sort_and_sum(std::vector<Use>& uses) {
  std::ranges::sort(uses, {}, &Use::op);
  std::vector<Use> sums;
  for (const Use& use : uses) {
    if (sums.empty() || sums.back().op != use.op) sums.push_back({.op = use.op});
    sums.back().count += use.count;
    sums.back().self += use.self;
  }
  sums.shrink_to_fit();
  uses = std::move(sums);
}

// Adds up one step's ops at a time, counting executions as `ops` does.
class StepTally {
 public:
  StepTally(const Selection& selection, StepSamples& samples)
      : selection_(selection), profile_(selection.profile()), samples_(samples) {}

  void add_host_ops(const Track& track, Interval window) {
    const auto first = std::ranges::lower_bound(track.start, window.start) - track.start.begin();
    for (auto event = static_cast<EventIndex>(first);
         event < track.size() && track.start[event] < window.end; ++event) {
      const Label& label = profile_.label_of(track, event);
      if (label.op == kNone || !selection_.matches_op(label.op)) continue;
      Totals& totals = totals_for(Side::kHost, label.op);
      totals.self += track.self[event];
      if (label.instruction == 0) {
        ++totals.executions;
      } else {
        count_piece(totals, label);
      }
    }
  }

  void add_device_work(EventRef event) {
    const Track& track = profile_.tracks[event.track];
    const Origin& origin = track.origin[event.index];
    if (!selection_.matches_op(origin.op)) return;
    Totals& totals = totals_for(Side::kDevice, origin.op);
    totals.self += track.self[event.index];
    const EventRef run = origin.execution;
    if (origin.op != kNone && (!run || profile_.label_of(run).op != origin.op)) {
      if (const Label& label = profile_.label_of(event); label.instruction != 0) {
        count_piece(totals, label);
      } else {
        sequences_.add(event.track, track.device, origin.op, track.label[event.index]);
      }
    } else if (origin.op == kNone ||
               executions_.insert((std::uint64_t{run.track} << 32U) | run.index).second) {
      ++totals.executions;
    }
  }

  // Ends the step.
  std::vector<Use> take() {
    std::exchange(sequences_, {}).for_each([&](OpId op, std::int64_t count) {
      totals_for(Side::kDevice, op).executions += count;
    });
    std::vector<Use> uses;
    for (const size_t slot : touched_) {
      Totals& totals = totals_[slot];
      uses.push_back({totals.id, totals.executions + totals.most_of_a_piece, totals.self});
      totals = {.id = totals.id};
    }
    touched_.clear();
    pieces_.clear();
    executions_.clear();
    sort_and_sum(uses);
    return uses;
  }

 private:
  struct Totals {
    std::uint32_t id = kNone;
    bool touched = false;
    std::int64_t executions = 0;
    std::int64_t most_of_a_piece = 0;
    WideDuration self{};
  };

  Totals& totals_for(Side side, OpId op) {
    const size_t slot = (2 * (op == kNone ? profile_.ops.size() : op)) + static_cast<size_t>(side);
    Totals& totals = totals_[slot];
    if (!std::exchange(totals.touched, true)) touched_.push_back(slot);
    if (totals.id != kNone) return totals;
    OpKey key{side, std::string(kNoOp), ""};
    if (op != kNone) {
      key.name = profile_.strings[profile_.ops[op].name];
      key.type = profile_.strings[profile_.ops[op].type];
    }
    totals.id = samples_.ops.try_emplace(std::move(key), samples_.ops.size()).first->second;
    return totals;
  }

  // An op that shows only as its instructions ran as often as the most frequent of them.
  void count_piece(Totals& totals, const Label& piece) {
    const std::int64_t count = ++pieces_[{totals.id, piece.instruction, piece.name}];
    totals.most_of_a_piece = std::max(totals.most_of_a_piece, count);
  }

  const Selection& selection_;
  const Profile& profile_;
  StepSamples& samples_;
  std::vector<Totals> totals_ = std::vector<Totals>(2 * (profile_.ops.size() + 1));
  std::vector<size_t> touched_;
  std::map<std::tuple<std::uint32_t, StringId, StringId>, std::int64_t> pieces_;
  HashSet<std::uint64_t> executions_;
  KernelSequences sequences_;
};

// Device work goes with the step that launched it. With no steps, all of it is in the one list.
std::vector<std::vector<EventRef>> work_by_step(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::vector<std::vector<EventRef>> work(std::max<size_t>(profile.steps.size(), 1));
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_device() || !selection.has_device(track.device)) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const std::uint32_t step = profile.steps.empty() ? 0 : track.origin[event].step;
      if (step == kNone || !is_work(profile.label_of(track, event).kind)) continue;
      work[step].push_back({id, event});
    }
  }
  return work;
}

}  // namespace

void StepSamples::Sample::merge(Sample&& other) {
  participants += other.participants;
  start = std::min(start, other.start);
  inferred = inferred || other.inferred;
  parts += other.parts;
  const std::vector<Use> more = std::move(other).uses;
  uses.insert(uses.end(), more.begin(), more.end());
  sort_and_sum(uses);
}

StepSamples StepSamples::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const bool is_span = profile.steps.empty();
  const StepFacts facts = StepFacts::of(selection);
  const std::vector<std::vector<EventRef>> work = work_by_step(selection);
  StepSamples all;
  StepTally tally(selection, all);
  HashMap<std::int64_t, std::uint32_t> repeats;
  std::uint32_t step = 0;
  for (const StepRow& row : facts.rows()) {
    while (!selection.has_step(step)) ++step;
    const Interval window =
        is_span ? Interval{Duration::min(), Duration::max()} : profile.steps[step].host_time;
    for (const Track& track : profile.tracks) {
      if (track.on_host() && selection.has_device(track.device)) tally.add_host_ops(track, window);
    }
    for (const EventRef event : work[step]) tally.add_device_work(event);
    const Key key{.number = row.number,
                  .repeat = repeats[row.number]++,
                  .later_file = profile.offset > Duration() ? profile.file_number : 0,
                  .is_span = is_span};
    all.samples[key] = {1, row.place.start, row.inferred, row.parts, tally.take()};
    ++step;
  }
  return all;
}

void StepSamples::merge(StepSamples&& other) {
  StepSamples rest = std::move(other);
  std::vector<std::uint32_t> renumbered(rest.ops.size());
  for (const auto& [op, id] : rest.ops) {
    renumbered[id] = ops.try_emplace(op, ops.size()).first->second;
  }
  for (auto& [key, sample] : rest.samples) {
    for (Use& use : sample.uses) use.op = renumbered[use.op];
    std::ranges::sort(sample.uses, {}, &Use::op);
  }
  merge_values(samples, std::move(rest.samples));
}

}  // namespace opscope
