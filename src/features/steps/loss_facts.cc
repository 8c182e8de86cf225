#include "features/steps/loss_facts.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel/parallel.h"
#include "base/sequence_map.h"
#include "base/text/units.h"
#include "derive/activity/activity.h"
#include "derive/activity/eager_dispatch.h"
#include "derive/activity/episodes.h"
#include "derive/activity/host_states.h"
#include "derive/activity/python_time.h"
#include "derive/activity/source_lines.h"
#include "derive/dependencies/idle_blame.h"
#include "import/names/kernel_names.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

// No finding is made of so little, so it is not worth a replay.
constexpr double kNegligibleShare = 0.02;
constexpr double kLeastFaultyShare = 0.1;

// Gathers by interned name first: strings are too slow for every event.
class ContributorTally {
 public:
  explicit ContributorTally(const Selection& selection)
      : selection_(selection), lines_(selection.shared<SourceLines>()) {}

  // With no event, the time is untraced.
  void add(EventRef innermost, Interval time) {
    const Profile& profile = selection_.profile();
    const bool on_host = innermost && profile.tracks[innermost.track].on_host();
    const EventRef event = on_host ? enclosing_op(profile, innermost) : innermost;
    StringId name = 0;
    if (event) {
      const Track& track = profile.tracks[event.track];
      const Label& label = profile.label_of(event);
      const OpId op = track.on_device() ? track.origin[event.index].op : label.op;
      if (label.kind != Kind::kStepMarker) name = op == kNone ? label.name : profile.ops[op].name;
    }
    StringId line = lines_.line_of(event);
    if (line == 0 && (on_host || !event) && !profile.python.samples.empty())
      line = sampled_line(profile, time);
    Tallied& tallied = tallies_[std::uint64_t{name} << 32 | line];
    if (on_host) tallied.state = std::min(tallied.state, host().of_event(event));
    tallied.is_kernel = event && !on_host && name == profile.label_of(event).name;
    tallied.total += time.length();
    ++tallied.pieces;
    is_empty_ = false;
    if (time.length() > tallied.longest.length()) {
      tallied.within = event == innermost ? 0 : profile.label_of(innermost).name;
      const EventRef op = event && !on_host
                              ? profile.tracks[event.track].origin[event.index].execution
                              : EventRef();
      tallied.shapes = op ? profile.label_of(op).shapes : 0;
    }
    tallied.longest.keep_longer(
        selection_.place_of(time, event ? std::optional(event.track) : std::nullopt));
  }

  bool empty() const { return is_empty_; }

  Contributors finish() const {
    const StringPool& strings = selection_.profile().strings;
    Contributors contributors;
    for (const auto& [key, tallied] : tallies_) {
      const std::string name(strings[static_cast<StringId>(key >> 32)]);
      contributors.add({tallied.is_kernel ? shorten_kernel_names({name}).at(name) : name,
                        std::string(strings[static_cast<StringId>(key)]), tallied.total,
                        tallied.longest, tallied.state, std::string(strings[tallied.within]),
                        tallied.pieces, std::string(strings[tallied.shapes])});
    }
    return contributors;
  }

 private:
  struct Tallied {
    WideDuration total{};
    Place longest;
    HostState state = HostState::kPython;
    StringId within = 0;
    StringId shapes = 0;
    bool is_kernel = false;  // It has no op, and goes by its own long name.
    std::int64_t pieces = 0;
  };

  const HostStates& host() {
    if (host_ == nullptr) host_ = &selection_.shared<HostStates>();
    return *host_;
  }

  const Selection& selection_;
  const SourceLines& lines_;
  const HostStates* host_ = nullptr;
  SequenceMap<Tallied> tallies_;
  bool is_empty_ = true;
};

// `lost` lies within `steps`.
Contributors find_contributors(const Selection& selection, Remedy remedy, const IntervalSet& lost,
                               const IntervalSet& steps) {
  const Profile& profile = selection.profile();
  const auto& known = selection.shared<Dependencies>();
  ContributorTally tally(selection);
  if (remedy == Remedy::kSync) {
    const auto& tuning = selection.shared<Tuning>();
    for (const Dependencies::Wait& wait : known.waits) {
      if (wait.is_sync && !tuning.covers(wait.blocked.start) &&
          !steps.overlapping({wait.blocked.start, wait.blocked.end + Duration(1)}).empty()) {
        tally.add(wait.call, wait.blocked);
      }
    }
  } else if (remedy == Remedy::kQueued) {
    IntervalCursor gaps(lost);
    for (const Dependencies::Work& item : known.work) {
      for (const Interval& gap :
           gaps.overlapping({item.time.start - Duration(1), item.time.start})) {
        if (gap.end == item.time.start) tally.add(item.event, gap);
      }
    }
  } else if (!known.work.empty() && (remedy == Remedy::kCopies || remedy == Remedy::kDeviceCopies ||
                                     remedy == Remedy::kCommunication)) {
    for (const Dependencies::Work& item : known.work) {
      if (!removes_work(remedy, profile.label_of(item.event))) continue;
      const Duration exposed = lost.length_within(item.time);
      if (exposed > Duration()) tally.add(item.event, {item.time.start, item.time.start + exposed});
    }
  }
  if (tally.empty() && remedy != Remedy::kQueued) {
    selection.shared<HostStates>().attribute(
        profile, lost, [&](EventRef event, Interval time) { tally.add(event, time); });
  }
  return tally.finish();
}

// The mean over the devices.
Duration length_within(const std::vector<IntervalSet>& by_device, Interval window) {
  WideDuration sum{};
  for (const IntervalSet& on_device : by_device) sum += on_device.length_within(window);
  return narrow(sum / std::ssize(by_device));
}

void price_remedy(const Selection& selection, Remedy remedy, LossFacts& facts) {
  const std::vector<Interval> windows = selection.windows();
  std::vector<IntervalSet> lost = time_lost_to(selection, remedy);
  for (size_t step = 0; step < windows.size(); ++step) {
    facts.steps[step].lost[remedy] = length_within(lost, windows[step]);
  }
  IntervalSet usual;
  WideDuration all_lost{};
  WideDuration all_steps{};
  for (const size_t step : facts.usual_steps(remedy)) {
    usual.append(windows[step]);
    all_lost += facts.steps[step].lost[remedy];
    all_steps += facts.steps[step].size().length;
  }
  if (share(all_lost, all_steps) < kNegligibleShare) return;

  const std::vector<Duration> saved = savings(selection, change_without(selection, {&remedy, 1}));
  for (size_t step = 0; step < windows.size(); ++step)
    facts.steps[step].saved[remedy] = saved[step];
  facts.contributors[remedy] = find_contributors(
      selection, remedy, IntervalSet::unite(std::move(lost)).within(usual), usual);
}

// One set for each device, or a single one where there is none.
std::vector<IntervalSet> unpriced_time(const Selection& selection) {
  std::vector<IntervalSet> sets;
  for (const IdleBlame::OnDevice& idle : selection.shared<IdleBlame>().devices) {
    sets.push_back(IntervalSet::unite({idle[IdleCause::kProfiler], idle[IdleCause::kOutside]}));
  }
  if (sets.empty()) sets.push_back(selection.shared<Activity>().profiler);
  return sets;
}

LossFacts::Traits traits_of(const Profile& profile) {
  LossFacts::Traits traits;
  for (const Op& op : profile.ops)
    traits.trains |= names::kGradientOps.has(profile.strings[op.name]);
  for (const Label& label : profile.labels) {
    const std::string_view name = profile.strings[label.name];
    traits.generates |= names::kGenerationMarkers.has(name);
    traits.serves |= is_serving(label.step_kind) && !names::kGenerationMarkers.has(name);
    traits.is_compiled |= label.instruction != 0 || names::kCompiledEvents.has(name);
    traits.is_data_parallel |= names::kDataParallelEvents.has(name);
    traits.is_sharded |= names::kShardingEvents.has(name);
  }
  return traits;
}

void count_work(const Selection& selection, LossFacts& facts) {
  const Profile& profile = selection.profile();
  const auto& known = selection.shared<Dependencies>();
  const auto& tuning = selection.shared<Tuning>();
  LossFacts::Counts& counts = facts.counts;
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
    if (label.work.collective == CollectiveKind::kAllReduce) {
      counts.all_reduce_time += time;
      if (profile.strings[label.message_type] == "float32") counts.float32_all_reduce_time += time;
    }
    if (label.kind != Kind::kKernel) continue;
    ++counts.kernels;
    if (profile.is_in_graph(track, item.event.index)) ++counts.kernels_in_graphs;
    counts.kernel_time += time;
    if (label.work.tensor_core == true) counts.on_tensor_cores += time;
  }
  counts.waits = std::ranges::count_if(known.waits, [&](const Dependencies::Wait& wait) {
    return wait.is_sync && !tuning.covers(wait.blocked.start) &&
           selection.in_steps(profile.tracks[wait.call.track], wait.call.index);
  });
  counts.device_steps = std::ssize(facts.steps) *
                        std::max<std::int64_t>(std::ssize(selection.shared<Activity>().devices), 1);
  counts.eager_ops = selection.shared<EagerDispatch>().count;
}

void price_kernel_faults(const Selection& selection, LossFacts& facts) {
  const Profile& profile = selection.profile();
  const KernelFaults faults = find_kernel_faults(selection);
  const auto fault_of = [&](EventRef work) {
    return faults[work.track].empty() ? std::nullopt : faults[work.track][work.index];
  };
  std::vector<ContributorTally> tallies(kKernelFaults.size(), ContributorTally(selection));
  for (const Dependencies::Work& item : selection.shared<Dependencies>().work) {
    const std::optional<KernelFault> fault = fault_of(item.event);
    if (!fault || item.step == kNone ||
        !selection.in_steps(profile.tracks[item.event.track], item.event.index))
      continue;
    tallies[static_cast<size_t>(*fault)].add(item.event, item.time);
  }
  for (const KernelFault fault : kKernelFaults) {
    facts.faulty_kernels[fault] = tallies[static_cast<size_t>(fault)].finish();
    if (share(facts.faulty_kernels[fault].total(), facts.counts.kernel_time) < kLeastFaultyShare)
      continue;
    const std::vector<Duration> saved =
        savings(selection, {.scale_of_work = [&](EventRef work) {
                  return fault_of(work) == fault ? 1.0 / kFixedSpeedUp : 1;
                }});
    for (size_t step = 0; step < saved.size(); ++step)
      facts.steps[step].saved_by_fix[fault] = saved[step];
  }
}

}  // namespace

void Contributors::add(const Entry& entry) {
  const auto [known, is_new] = entries_.try_emplace({entry.name, entry.source}, entry);
  if (is_new) return;
  known->second.total += entry.total;
  known->second.state = std::min(known->second.state, entry.state);
  known->second.pieces += entry.pieces;
  known->second.longest.keep_longer(entry.longest);
  if (known->second.longest != entry.longest) return;
  known->second.within = entry.within;
  known->second.shapes = entry.shapes;
}

void Contributors::merge(Contributors&& other) {
  for (const auto& [key, entry] : std::move(other).entries_) add(entry);
}

Contributors::Entry Contributors::worst() const {
  const auto found =
      std::ranges::max_element(entries_, {}, [](const auto& entry) { return entry.second.total; });
  return found == entries_.end() ? Entry() : found->second;
}

std::string Contributors::worst_part() const {
  const std::string part = format_share(share(worst().total, total()));
  return part == "100%" ? "All of it" : fmt::format("The largest part, {},", part);
}

WideDuration Contributors::total() const {
  WideDuration sum{};
  for (const auto& [key, entry] : entries_) sum += entry.total;
  return sum;
}

std::int64_t Contributors::pieces() const {
  std::int64_t sum = 0;
  for (const auto& [key, entry] : entries_) sum += entry.pieces;
  return sum;
}

LossFacts::Traits& LossFacts::Traits::operator+=(const Traits& other) {
  for (const auto trait : {&Traits::trains, &Traits::serves, &Traits::generates,
                           &Traits::is_compiled, &Traits::is_data_parallel, &Traits::is_sharded}) {
    this->*trait |= other.*trait;
  }
  return *this;
}

LossFacts::Counts& LossFacts::Counts::operator+=(const Counts& other) {
  device_steps += other.device_steps;
  kernels_in_graphs += other.kernels_in_graphs;
  all_reduce_time += other.all_reduce_time;
  float32_all_reduce_time += other.float32_all_reduce_time;
  kernels += other.kernels;
  eager_ops += other.eager_ops;
  waits += other.waits;
  kernel_time += other.kernel_time;
  on_tensor_cores += other.on_tensor_cores;
  copy_time += other.copy_time;
  to_host_time += other.to_host_time;
  pageable_time += other.pageable_time;
  copied_bytes += other.copied_bytes;
  return *this;
}

LossFacts LossFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  LossFacts facts;
  const std::vector<IntervalSet> unpriced = unpriced_time(selection);
  std::uint32_t step = 0;
  for (const Interval& window : selection.windows()) {
    StepLoss& loss = facts.steps.emplace_back(
        StepLoss{profile.participant, selection.place_of(window), !profile.steps.empty()});
    loss.measure.length = window.length() - length_within(unpriced, window);
    if (!loss.is_step) break;
    while (!selection.has_step(step)) ++step;
    loss.measure.kind = profile.steps[step].kind;
    loss.measure.tokens = profile.steps[step++].tokens;
  }
  parallel_for(kRemedies.size() + 1, [&](size_t task) {
    if (task < kRemedies.size()) {
      price_remedy(selection, kRemedies[task], facts);
    } else {
      facts.traits = traits_of(profile);
      count_work(selection, facts);
      price_kernel_faults(selection, facts);
    }
  });
  return facts;
}

void LossFacts::merge(LossFacts&& other) {
  merge_sorted(steps, std::move(other.steps), &StepLoss::order);
  for (const Remedy remedy : kRemedies)
    contributors[remedy].merge(std::move(other.contributors[remedy]));
  for (const KernelFault fault : kKernelFaults)
    faulty_kernels[fault].merge(std::move(other.faulty_kernels[fault]));
  counts += other.counts;
  traits += other.traits;
}

std::vector<size_t> LossFacts::usual_steps(Remedy remedy) const {
  return usual_steps([&](size_t step) { return steps[step].lost[remedy]; },
                     remedy == Remedy::kInput || remedy == Remedy::kCommunication);
}

std::vector<size_t> LossFacts::usual_steps(const std::function<WideDuration(size_t)>& cost,
                                           bool makes_slow_steps) const {
  const bool has_steps = std::ranges::any_of(steps, &StepLoss::is_step);
  const auto evaluates = [](const StepLoss& step) { return step.size().kind == StepKind::kEval; };
  const bool only_evaluates = std::ranges::all_of(steps, evaluates);
  const UsualLengths lengths(steps);
  const auto is_slow = [&](size_t i) { return has_steps && lengths.is_slow(steps[i].size()); };
  std::vector<size_t> usual;
  for (size_t start = 0, end = 0; start < steps.size(); start = end) {
    while (end < steps.size() && steps[end].participant == steps[start].participant) ++end;
    std::vector<size_t> own;
    std::vector<StepCost> costs;
    for (size_t i = start; i < end; ++i) {
      if (steps[i].is_step != has_steps || evaluates(steps[i]) != only_evaluates) continue;
      if (is_slow(i) && (!makes_slow_steps || own.empty() || i + 1 == end)) continue;
      own.push_back(i);
      costs.push_back({cost(i), steps[i].size().length});
    }
    const auto [first, last] = without_odd_ends(costs);
    usual.insert(usual.end(), own.begin() + static_cast<std::ptrdiff_t>(first),
                 own.begin() + static_cast<std::ptrdiff_t>(last));
  }
  return usual;
}

}  // namespace opscope
