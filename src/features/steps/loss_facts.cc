#include "features/steps/loss_facts.h"

#include <algorithm>

#include "base/parallel/parallel.h"
#include "base/sequence_map.h"
#include "derive/activity/activity.h"
#include "derive/activity/eager_dispatch.h"
#include "derive/activity/episodes.h"
#include "derive/activity/host_states.h"
#include "derive/activity/source_lines.h"
#include "import/names/device_peaks.h"

namespace opscope {
namespace {

// No finding is made of so little, so it is not worth a replay.
constexpr double kNegligibleShare = 0.02;

// Gathers by interned name first: strings are too slow for every event.
class ContributorTally {
 public:
  explicit ContributorTally(const Selection& selection)
      : selection_(selection), lines_(selection.shared<SourceLines>()) {}

  // With no event, the time is untraced.
  void add(EventRef event, Interval time) {
    const Profile& profile = selection_.profile();
    StringId name = 0;
    if (event) {
      const Track& track = profile.tracks[event.track];
      const Label& label = profile.label_of(event);
      const OpId op = track.on_device() ? track.origin[event.index].op : label.op;
      if (label.kind != Kind::kStepMarker) name = op == kNone ? label.name : profile.ops[op].name;
    }
    Tallied& tallied = tallies_[std::uint64_t{name} << 32 | lines_.line_of(event)];
    if (event && profile.tracks[event.track].on_host()) {
      tallied.state = std::min(tallied.state, host().of_event(event));
    }
    tallied.total += time.length();
    tallied.longest.keep_longer(
        selection_.place_of(time, event ? std::optional(event.track) : std::nullopt));
  }

  Contributors finish() const {
    const StringPool& strings = selection_.profile().strings;
    Contributors contributors;
    for (const auto& [key, tallied] : tallies_) {
      contributors.add({std::string(strings[static_cast<StringId>(key >> 32)]),
                        std::string(strings[static_cast<StringId>(key)]), tallied.total,
                        tallied.longest, tallied.state});
    }
    return contributors;
  }

 private:
  struct Tallied {
    WideDuration total{};
    Place longest;
    HostState state = HostState::kPython;
  };

  const HostStates& host() {
    if (host_ == nullptr) host_ = &selection_.shared<HostStates>();
    return *host_;
  }

  const Selection& selection_;
  const SourceLines& lines_;
  const HostStates* host_ = nullptr;
  SequenceMap<Tallied> tallies_;
};

Contributors find_contributors(const Selection& selection, Remedy remedy, const IntervalSet& lost) {
  const Profile& profile = selection.profile();
  const auto& known = selection.shared<Dependencies>();
  const auto& tuning = selection.shared<Tuning>();
  ContributorTally tally(selection);
  if (remedy == Remedy::kSync) {
    for (const Dependencies::Wait& wait : known.waits) {
      if (tuning.covers(wait.blocked.start)) continue;
      if (wait.call && selection.in_steps(profile.tracks[wait.call.track], wait.call.index)) {
        tally.add(enclosing_op(profile, wait.call), wait.blocked);
      }
    }
  } else if (!known.work.empty() &&
             (remedy == Remedy::kCopies || remedy == Remedy::kCommunication)) {
    for (const Dependencies::Work& item : known.work) {
      const Label& label = profile.label_of(item.event);
      if (remedy == Remedy::kCopies ? !crosses_host_link(label) : label.kind != Kind::kCollective) {
        continue;
      }
      const Duration exposed = lost.length_within(item.time);
      if (exposed > Duration()) tally.add(item.event, {item.time.start, item.time.start + exposed});
    }
  } else {
    selection.shared<HostStates>().attribute(
        profile, lost, [&](EventRef event, Interval time) { tally.add(event, time); });
  }
  return tally.finish();
}

void price_remedy(const Selection& selection, Remedy remedy, LossFacts& facts) {
  const std::vector<Interval> windows = selection.windows();
  std::vector<IntervalSet> lost = time_lost_to(selection, remedy);
  WideDuration all_lost{};
  WideDuration all_steps{};
  for (size_t step = 0; step < windows.size(); ++step) {
    WideDuration sum{};
    for (const IntervalSet& on_device : lost) sum += on_device.length_within(windows[step]);
    facts.steps[step].lost[remedy] = narrow(sum / std::ssize(lost));
    all_lost += sum / std::ssize(lost);
    all_steps += windows[step].length();
  }
  if (share(all_lost, all_steps) < kNegligibleShare) return;

  const std::vector<Duration> saved = savings(selection, change_without(selection, {&remedy, 1}));
  for (size_t step = 0; step < windows.size(); ++step)
    facts.steps[step].saved[remedy] = saved[step];
  facts.contributors[remedy] = find_contributors(
      selection, remedy, IntervalSet::unite(std::move(lost)).within(IntervalSet::of(windows)));
}

bool misses_tensor_cores(const Label& label) {
  return label.work.is_matrix_math && label.work.tensor_core == false;
}

void count_work(const Selection& selection, LossFacts& facts) {
  const Profile& profile = selection.profile();
  const auto& known = selection.shared<Dependencies>();
  const auto& tuning = selection.shared<Tuning>();
  std::vector<bool> is_capable;
  is_capable.reserve(profile.devices.size());
  for (const Device& device : profile.devices) is_capable.push_back(has_tensor_cores(device));
  LossFacts::Counts& counts = facts.counts;
  ContributorTally tally(selection);
  for (const Dependencies::Work& item : known.work) {
    const Track& track = profile.tracks[item.event.track];
    if (item.step == kNone || !selection.in_steps(track, item.event.index)) continue;
    if (tuning.covers(item.time.start)) continue;
    const Label& label = profile.label_of(item.event);
    const Duration time = item.time.length();
    if (crosses_host_link(label)) {
      counts.copy_time += time;
      counts.copied_bytes += static_cast<double>(label.work.bytes.value_or(0));
      if (label.work.is_pageable) counts.pageable_time += time;
      if (label.work.copy_kind == CopyKind::kDeviceToHost) counts.to_host_time += time;
    }
    if (label.kind != Kind::kKernel) continue;
    ++counts.kernels;
    counts.kernel_time += time;
    if (label.work.tensor_core == true) counts.on_tensor_cores += time;
    if (!is_capable[track.device] || !misses_tensor_cores(label)) continue;
    counts.off_tensor_cores += time;
    tally.add(item.event, item.time);
  }
  facts.off_tensor_cores = tally.finish();
  counts.waits = std::ranges::count_if(known.waits, [&](const Dependencies::Wait& wait) {
    return wait.call && !tuning.covers(wait.blocked.start) &&
           selection.in_steps(profile.tracks[wait.call.track], wait.call.index);
  });
  counts.eager_ops = selection.shared<EagerDispatch>().count;
}

void price_tensor_cores(const Selection& selection, LossFacts& facts) {
  if (share(facts.counts.off_tensor_cores, facts.counts.kernel_time) < kNegligibleShare) return;
  const auto& tuning = selection.shared<Tuning>();
  const Change change{.scale_of_work = [&](EventRef work) {
    if (tuning.covers(selection.profile().interval_of(work).start)) return 1.0;
    return misses_tensor_cores(selection.profile().label_of(work)) ? 1 / kTensorCoreSpeedUp : 1;
  }};
  const std::vector<Duration> saved = savings(selection, change);
  for (size_t step = 0; step < saved.size(); ++step) {
    facts.steps[step].saved_by_tensor_cores = saved[step];
  }
}

}  // namespace

void Contributors::add(const Entry& entry) {
  const auto [known, is_new] = entries_.try_emplace({entry.name, entry.source}, entry);
  if (is_new) return;
  known->second.total += entry.total;
  known->second.state = std::min(known->second.state, entry.state);
  known->second.longest.keep_longer(entry.longest);
}

void Contributors::merge(Contributors&& other) {
  for (const auto& [key, entry] : std::move(other).entries_) add(entry);
}

Contributors::Entry Contributors::worst() const {
  const auto found =
      std::ranges::max_element(entries_, {}, [](const auto& entry) { return entry.second.total; });
  return found == entries_.end() ? Entry() : found->second;
}

WideDuration Contributors::total() const {
  WideDuration sum{};
  for (const auto& [key, entry] : entries_) sum += entry.total;
  return sum;
}

LossFacts::Counts& LossFacts::Counts::operator+=(const Counts& other) {
  kernels += other.kernels;
  eager_ops += other.eager_ops;
  waits += other.waits;
  kernel_time += other.kernel_time;
  on_tensor_cores += other.on_tensor_cores;
  off_tensor_cores += other.off_tensor_cores;
  copy_time += other.copy_time;
  to_host_time += other.to_host_time;
  pageable_time += other.pageable_time;
  copied_bytes += other.copied_bytes;
  return *this;
}

LossFacts LossFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  LossFacts facts;
  for (const Interval& window : selection.windows()) {
    facts.steps.push_back(
        {profile.participant, selection.place_of(window), !profile.steps.empty()});
  }
  parallel_for(kRemedies.size() + 1, [&](size_t task) {
    if (task < kRemedies.size()) {
      price_remedy(selection, kRemedies[task], facts);
    } else {
      count_work(selection, facts);
      price_tensor_cores(selection, facts);
    }
  });
  return facts;
}

void LossFacts::merge(LossFacts&& other) {
  merge_sorted(steps, std::move(other.steps), &StepLoss::order);
  for (const Remedy remedy : kRemedies)
    contributors[remedy].merge(std::move(other.contributors[remedy]));
  off_tensor_cores.merge(std::move(other.off_tensor_cores));
  counts += other.counts;
}

}  // namespace opscope
