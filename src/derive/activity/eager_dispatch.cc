#include "derive/activity/eager_dispatch.h"

#include <algorithm>

#include "derive/activity/activity.h"
#include "derive/activity/host_states.h"

namespace opscope {
namespace {

// A compiled program makes a handful a step too, for its metrics and its iterator.
constexpr std::int64_t kLeastDispatchesPerStep = 20;
// A call that takes longer runs a whole function, and a longer pause is other work.
constexpr Duration kLongestDispatch = std::chrono::milliseconds(2);

}  // namespace

EagerDispatch EagerDispatch::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::int64_t count = 0;
  std::vector<IntervalSet> stretches;
  for (const Track& track : profile.tracks) {
    if (!track.on_host()) continue;
    IntervalSet& stretch = stretches.emplace_back();
    Duration covered_until = -kTimeLimit;
    bool follows_dispatch = false;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Kind kind = profile.label_of(track, event).kind;
      if (kind != Kind::kEager && kind != Kind::kCall) continue;
      if (track.start[event] < covered_until || track.feeds_pipeline[event]) continue;
      const Duration previous_end = std::exchange(covered_until, track.end(event));
      const bool is_dispatch = (kind == Kind::kEager || track.duration[event] < kLongestDispatch) &&
                               selection.in_steps(track, event);
      const bool continues = std::exchange(follows_dispatch, is_dispatch) &&
                             track.start[event] - previous_end < kLongestDispatch;
      if (!is_dispatch) continue;
      stretch.append({continues ? previous_end : track.start[event], track.end(event)});
      ++count;
    }
  }
  if (count <
      kLeastDispatchesPerStep * std::max<std::int64_t>(std::ssize(selection.windows()), 1)) {
    return {};
  }
  const auto& activity = selection.shared<Activity>();
  const auto& host = selection.shared<HostStates>();
  IntervalSet overhead = IntervalSet::unite(std::move(stretches));
  for (const IntervalSet* needed :
       {&activity.input, &activity.compile, &host.running(), &host.during(HostState::kCopy),
        &host.during(HostState::kWait)}) {
    overhead = overhead.without(*needed);
  }
  return {count, std::move(overhead)};
}

}  // namespace opscope
