#include "features/job/job_facts.h"

#include <algorithm>

#include "derive/activity/activity.h"
#include "simulate/replay.h"

namespace opscope {
namespace {

void count_work(const Profile& profile, bool on_host, JobFacts::File& file) {
  for (const Track& track : profile.tracks) {
    if (!track.on_host() && !track.on_device()) continue;
    for (const LabelId id : track.label) {
      const Label& label = profile.labels[id];
      file.pieces_of_work += label.kind == (on_host ? Kind::kOp : Kind::kKernel) ? 1 : 0;
      file.flops += label.cost.flops;
    }
  }
}

}  // namespace

JobFacts JobFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto& own = selection.shared<CollectiveCalls>();
  File file{
      profile.file_number, Participant::of(profile), profile.offset, {}, {}, own.types, own.calls};
  for (const Device& device : profile.devices) file.devices.push_back(device.name);
  for (std::uint32_t step = 0; step < profile.steps.size(); ++step) {
    file.steps.push_back({profile.steps[step].number, selection.place_of(profile.steps[step].time),
                          selection.has_step(step)});
  }
  if (profile.steps.empty())
    file.steps.push_back(
        {std::nullopt, selection.place_of({{}, profile.length}), !selection.windows().empty()});
  if (!own.calls.empty()) count_work(profile, own.are_on_host(), file);
  if (!own.calls.empty() && !own.are_on_host())
    file.model = profile.devices[own.calls.front().device].model;
  JobFacts facts;
  facts.files.push_back(std::move(file));
  return facts;
}

RecordedSkeletons RecordedSkeletons::of(const Selection& selection) {
  return {{{{selection.profile().file_number, skeleton_of(selection, {})}}}};
}

JobSkeletons JobSkeletons::of(const Selection& selection) {
  const auto& calls = selection.shared<CollectiveCalls>();
  const Profile& profile = selection.profile();
  const auto is_on_first_device = [&](const CollectiveCall& call) {
    return call.device == calls.calls.front().device;
  };
  if (profile.is_only_file && std::ranges::all_of(calls.calls, is_on_first_device)) return {};
  JobSkeletons all{.recorded = RecordedSkeletons::of(selection).skeletons};
  if (calls.calls.empty() || calls.are_on_host()) return all;
  const Change change{
      .removed_host_time =
          IntervalSet::of({{{}, profile.length}}).without(selection.shared<Activity>().input)};
  all.fast_hosts.files.emplace_back(profile.file_number, skeleton_of(selection, change));
  return all;
}

}  // namespace opscope
