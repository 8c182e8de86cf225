#include "derive/selection/selection.h"

#include <re2/re2.h>

#include <algorithm>

namespace opscope {

Selection::Selection(const Profile& profile, const Request& request)
    : profile_(profile), request_(request) {
  const Filter& filter = request.filter;
  for (const Device& device : profile.devices) {
    devices_.push_back(filter.has_device(device.name) &&
                       (filter.has_host(profile.host) || filter.has_host(device.task)));
  }
  for (std::uint32_t step = 0; step < profile.steps.size(); ++step) {
    if (has_step(step)) host_time_.append(profile.steps[step].host_time);
  }
  if (filter.match.empty()) return;
  const RE2 pattern(filter.match, RE2::Quiet);
  for (StringId id = 0; id < profile.strings.size(); ++id) {
    names_.push_back(id != 0 && RE2::PartialMatch(profile.strings[id], pattern));
  }
}

bool Selection::has_step(std::uint32_t step) const {
  const std::optional<StepRange>& range = request_.filter.steps;
  if (!range) return true;
  return step != kNone && range->contains(profile_.steps[step].number);
}

bool Selection::in_chosen_step(const Track& track, EventIndex event) const {
  if (track.on_device()) return has_step(track.origin[event].step);
  return !host_time_.overlapping({track.start[event], track.start[event] + Duration(1)}).empty();
}

std::vector<Interval> Selection::windows() const {
  if (profile_.steps.empty() && !request_.filter.steps) return {{{}, profile_.length}};
  std::vector<Interval> times;
  for (std::uint32_t step = 0; step < profile_.steps.size(); ++step) {
    if (has_step(step)) times.push_back(profile_.steps[step].time);
  }
  return times;
}

Selection::Shared& Selection::slot_for(std::type_index type) const {
  const std::scoped_lock lock(mutex_);
  return shared_[type];
}

bool is_selected(const Profile& profile, const Filter& filter) {
  const auto is_chosen_task = [&](const Device& device) { return filter.has_host(device.task); };
  return filter.has_rank(profile.rank) &&
         (filter.has_host(profile.host) || std::ranges::any_of(profile.devices, is_chosen_task));
}

}  // namespace opscope
