#include "features/diff/step_samples.h"

#include <algorithm>

#include "derive/activity/activity.h"
#include "derive/activity/model_map.h"
#include "derive/activity/python_time.h"
#include "features/ops/implied_executions.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

using Use = StepSamples::Use;

void sort_and_sum(std::vector<Use>& uses) {
  std::ranges::sort(uses, {}, &Use::op);
  std::vector<Use> sums;
  for (const Use& use : uses) {
    if (sums.empty() || sums.back().op != use.op)
      sums.push_back({.op = use.op, .only_encloses = true});
    sums.back().count += use.count;
    sums.back().self += use.self;
    sums.back().only_encloses = sums.back().only_encloses && use.only_encloses;
  }
  sums.shrink_to_fit();
  uses = std::move(sums);
}

// Adds up one step's ops at a time, counting executions as `ops` does.
class StepTally {
 public:
  StepTally(const Selection& selection, StepSamples& samples)
      : selection_(selection), profile_(selection.profile()), samples_(samples) {}

  void add_host_ops(TrackId id, Interval window) {
    const Track& track = profile_.tracks[id];
    const auto first = std::ranges::lower_bound(track.start, window.start) - track.start.begin();
    for (auto event = static_cast<EventIndex>(first);
         event < track.size() && track.start[event] < window.end; ++event) {
      const Label& label = profile_.label_of(track, event);
      if (label.op == kNone || !selection_.matches_op(label.op)) continue;
      Use& use = use_of(Side::kHost, label.op);
      use.self += track.self[event];
      if (leading_ == Side::kHost) add_to_model({id, event});
      if (label.instruction == 0) {
        ++use.count;
      } else {
        implied_.add_instruction(slot_of(Side::kHost, label.op), track.label[event]);
      }
    }
  }

  void add_device_work(EventRef event) {
    const Track& track = profile_.tracks[event.track];
    const Origin& origin = track.origin[event.index];
    const bool is_recorded = has_recorded_execution(profile_, origin);
    if (is_recorded) add_executions_around(origin.execution);
    if (!selection_.matches_op(origin.op)) return;
    Use& use = use_of(Side::kDevice, origin.op);
    use.self += track.self[event.index];
    add_to_model(event);
    if (origin.op == kNone) {
      ++use.count;
    } else if (!is_recorded) {
      implied_.add_work(slot_of(Side::kDevice, origin.op), event);
    }
  }

  void add_python(Interval window) {
    const auto& [sites, pieces] = selection_.shared<PythonTime>();
    auto piece = std::ranges::lower_bound(pieces, window.start, {}, [](const auto& each) {
      return each.time.start + (each.time.length() / 2);
    });
    for (; piece != pieces.end() && piece->time.start + (piece->time.length() / 2) < window.end;
         ++piece) {
      const PythonTime::Site& site = sites[piece->site];
      if (piece->stands_out && (!site.source.empty() || site.cause == PythonCause::kGc)) {
        lines_[site.source.empty() ? "garbage collection" : site.source] += piece->time.length();
      }
    }
  }

  // Ends the step.
  std::vector<Use> take() {
    for (const auto& [slot, count] : implied_.take()) slots_[slot].use.count += count;
    for (const OpId op : executed_) {
      if (!selection_.matches_op(op)) continue;
      if (!slots_[slot_of(Side::kDevice, op)].is_used)
        use_of(Side::kDevice, op).only_encloses = true;
      ++use_of(Side::kDevice, op).count;
    }
    std::vector<Use> uses;
    for (const std::uint32_t slot : used_) {
      uses.push_back(slots_[slot].use);
      slots_[slot] = {.use = {.op = uses.back().op}};
    }
    const auto add_part = [&](Side side, std::string_view type, std::string_view name,
                              WideDuration time) {
      auto& ids = samples_.ops;
      uses.push_back(
          {.op = ids.try_emplace({side, std::string(name), std::string(type)}, ids.size())
                     .first->second,
           .self = time});
    };
    for (const auto& [phase, time] : std::exchange(phases_, {}))
      add_part(leading_, StepSamples::kPhase, name_of(phase), time);
    for (const auto& [layer, time] : std::exchange(layers_, {}))
      add_part(leading_, StepSamples::kLayer, model_.layers()[layer].path, time);
    for (const auto& [line, time] : std::exchange(lines_, {}))
      add_part(Side::kHost, StepSamples::kLine, line, time);
    used_.clear();
    executed_.clear();
    seen_.clear();
    sort_and_sum(uses);
    return uses;
  }

 private:
  struct Slot {
    Use use{.op = kNone};
    bool is_used = false;  // In this step.
  };

  std::uint32_t slot_of(Side side, OpId op) const {
    return (2 * (op == kNone ? static_cast<OpId>(profile_.ops.size()) : op)) +
           static_cast<std::uint32_t>(side);
  }

  Use& use_of(Side side, OpId op) {
    Slot& slot = slots_[slot_of(side, op)];
    if (!std::exchange(slot.is_used, true)) used_.push_back(slot_of(side, op));
    if (slot.use.op == kNone) {
      auto& ids = samples_.ops;
      slot.use.op = ids.try_emplace(OpKey::of(profile_, side, op), ids.size()).first->second;
    }
    return slot.use;
  }

  void add_to_model(EventRef event) {
    const Duration time = profile_.tracks[event.track].self[event.index];
    const auto [phase, layer] = model_.spot_of(event);
    phases_[phase] += time;
    if (layer != kNone && phase != Phase::kCommunication) layers_[layer] += time;
  }

  // Every execution with device work inside it counts, also where an op calls itself.
  void add_executions_around(EventRef run) {
    const Track& track = profile_.tracks[run.track];
    for (EventIndex up = run.index;
         up != kNone && seen_.insert((std::uint64_t{run.track} << 32U) | up).second;
         up = track.parent[up]) {
      if (const OpId op = profile_.label_of(track, up).op; op != kNone) executed_.push_back(op);
    }
  }

  const Selection& selection_;
  const Profile& profile_;
  StepSamples& samples_;
  std::vector<Slot> slots_ = std::vector<Slot>(2 * (profile_.ops.size() + 1));
  std::vector<std::uint32_t> used_;
  std::vector<OpId> executed_;  // Once for each execution.
  HashSet<std::uint64_t> seen_;
  ImpliedExecutions implied_{profile_};
  const ModelMap& model_ = selection_.shared<ModelMap>();
  Side leading_ = selection_.shared<Activity>().devices.empty() ? Side::kHost : Side::kDevice;
  std::map<Phase, WideDuration> phases_;
  HashMap<std::uint32_t, WideDuration> layers_;
  std::map<std::string_view, WideDuration> lines_;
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
      if (step == kNone || !is_work(profile.label_of(track, event).kind) ||
          profile.is_earlier(track, event))
        continue;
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
  tokens = std::max(tokens, other.tokens);
  const std::vector<Use> more = std::move(other).uses;
  uses.insert(uses.end(), more.begin(), more.end());
  sort_and_sum(uses);
}

StepSamples StepSamples::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const bool is_span = profile.steps.empty();
  const StepFacts facts = StepFacts::of(selection);
  const std::vector<std::vector<EventRef>> work = work_by_step(selection);
  const std::vector<Step> span{{.host_time = {Duration::min(), Duration::max()}}};
  const std::vector<Step>& steps = is_span ? span : profile.steps;
  const std::vector<std::vector<TrackId>> threads = threads_by_step(profile.tracks, steps);
  StepSamples all;
  StepTally tally(selection, all);
  HashMap<std::int64_t, std::uint32_t> repeats;
  std::uint32_t step = 0;
  for (const StepRow& row : facts.rows()) {
    while (!selection.has_step(step)) ++step;
    const Interval window = steps[step].host_time;
    for (const TrackId id : threads[step]) {
      if (selection.has_device(profile.tracks[id].device)) tally.add_host_ops(id, window);
    }
    tally.add_python(window);
    for (const EventRef event : work[step]) tally.add_device_work(event);
    const Key key{.number = row.number,
                  .repeat = repeats[row.number]++,
                  .later_file = profile.offset > Duration() ? profile.file_number : 0,
                  .is_span = is_span,
                  .kind = peers_of(row.kind)};
    all.samples[key] = {1, row.place.start, row.inferred, row.parts, tally.take(), row.tokens};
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
