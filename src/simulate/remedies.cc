#include "simulate/remedies.h"

#include <algorithm>

#include "derive/activity/activity.h"
#include "derive/activity/eager_dispatch.h"
#include "derive/activity/episodes.h"
#include "derive/activity/host_states.h"
#include "derive/dependencies/idle_blame.h"
#include "model/sweep.h"

namespace opscope {
namespace {

IntervalSet on_any_device(const Selection& selection, IntervalSet IdleBlame::OnDevice::* part) {
  std::vector<IntervalSet> sets;
  for (const IdleBlame::OnDevice& device : selection.shared<IdleBlame>().devices) {
    sets.push_back(device.*part);
  }
  return IntervalSet::unite(std::move(sets));
}

IntervalSet host_time_of(const Selection& selection, Remedy remedy) {
  const auto& activity = selection.shared<Activity>();
  if (remedy == Remedy::kInput) return activity.input;
  if (remedy == Remedy::kCompile) return activity.compile;
  if (remedy == Remedy::kEager) return selection.shared<EagerDispatch>().overhead;
  if (remedy == Remedy::kStalls) return on_any_device(selection, &IdleBlame::OnDevice::stalls);
  if (remedy == Remedy::kCommunication && activity.exchange.empty()) return {};
  const auto& host = selection.shared<HostStates>();
  if (remedy == Remedy::kCommunication) return activity.exchange.without(host.running());
  if (remedy == Remedy::kCopies) return host.during(HostState::kCopy);
  if (remedy != Remedy::kLaunch) return {};
  return on_any_device(selection, &IdleBlame::OnDevice::short_gaps)
      .united_with(host.during(HostState::kLaunch))
      .without(on_any_device(selection, &IdleBlame::OnDevice::stalls));
}

IntervalSet exposed_copies(const Profile& profile, const Activity::OnDevice& device,
                           Remedy remedy) {
  if (device.copy.empty()) return {};
  std::vector<IntervalSet> sets;
  for (const Track& track : profile.tracks) {
    if (!track.on_device() || track.device != device.device) continue;
    sets.push_back(covered_by(track, [&](EventIndex event) {
      const Label& label = profile.label_of(track, event);
      return label.kind == Kind::kCopy && removes_work(remedy, label);
    }));
  }
  return IntervalSet::unite(std::move(sets)).without(device.compute).without(device.communication);
}

IntervalSet lost_on_device(const Profile& profile, const Activity::OnDevice& device,
                           const IdleBlame::OnDevice& idle, Remedy remedy) {
  switch (remedy) {
    case Remedy::kInput:
      return idle[IdleCause::kInput];
    case Remedy::kCompile:
      return idle[IdleCause::kCompile];
    case Remedy::kEager:
      return idle[IdleCause::kEager];
    case Remedy::kCommunication:
      return device.communication.without(device.compute)
          .united_with(idle[IdleCause::kCommunication]);
    case Remedy::kCopies:
      return exposed_copies(profile, device, remedy).united_with(idle[IdleCause::kCopy]);
    case Remedy::kDeviceCopies:
      return exposed_copies(profile, device, remedy)
          .without(exposed_copies(profile, device, Remedy::kCopies));
    case Remedy::kQueued:
      return idle[IdleCause::kLatency];
    case Remedy::kSync:
      return idle[IdleCause::kSync];
    case Remedy::kLaunch:
      return idle.short_gaps;
    case Remedy::kStalls:
      return idle.stalls;
  }
  return {};
}

}  // namespace

bool removes_work(Remedy remedy, const Label& work) {
  switch (remedy) {
    case Remedy::kInput:
      return work.kind == Kind::kInputWait;
    case Remedy::kCommunication:
      return work.kind == Kind::kCollective || work.kind == Kind::kExchange;
    case Remedy::kCopies:
      return crosses_host_link(work);
    case Remedy::kDeviceCopies:
      return work.kind == Kind::kCopy && !crosses_host_link(work);
    default:
      return false;
  }
}

Change change_without(const Selection& selection, std::span<const Remedy> remedies) {
  const Profile& profile = selection.profile();
  const auto has = [&](Remedy remedy) { return std::ranges::count(remedies, remedy) > 0; };
  Change change;
  for (const Remedy remedy : remedies) {
    change.removed_host_time =
        change.removed_host_time.united_with(host_time_of(selection, remedy));
  }
  std::vector<double> scales;
  scales.reserve(profile.labels.size());
  for (const Label& label : profile.labels) {
    const auto removes = [&](Remedy remedy) { return removes_work(remedy, label); };
    scales.push_back(std::ranges::any_of(remedies, removes) ? 0 : 1);
  }
  change.scale_of_work = [&profile, scales = std::move(scales)](EventRef work) {
    return scales[profile.tracks[work.track].label[work.index]];
  };
  change.starts_work_at_once = has(Remedy::kQueued);
  if (has(Remedy::kSync)) {
    change.skips_wait = [](const Dependencies::Wait& wait) { return wait.is_sync; };
  }
  return change;
}

std::vector<IntervalSet> time_lost_to(const Selection& selection, Remedy remedy) {
  const auto& activity = selection.shared<Activity>();
  std::vector<IntervalSet> lost;
  for (size_t i = 0; i < activity.devices.size(); ++i) {
    lost.push_back(lost_on_device(selection.profile(), activity.devices[i],
                                  selection.shared<IdleBlame>().devices[i], remedy));
    if (remedy > Remedy::kCompile) lost[i] = lost[i].without(selection.shared<Tuning>().lost);
  }
  if (!lost.empty()) return lost;
  if (remedy == Remedy::kInput) return activity.exposed_input();
  return {remedy <= Remedy::kCommunication ? host_time_of(selection, remedy) : IntervalSet()};
}

}  // namespace opscope
