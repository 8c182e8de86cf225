#pragma once

#include <functional>
#include <vector>

#include "derive/dependencies/dependencies.h"
#include "simulate/skeleton.h"

namespace opscope {

// What a fix would change. Scales multiply times, and lie between 0 and 1.
struct Change {
  IntervalSet removed_host_time;
  IntervalSet scaled_host_time;
  double host_scale = 1;
  bool starts_work_at_once = false;     // As soon as all that it is known to wait for is done.
  bool overlaps_communication = false;  // Only later collectives and the step's end wait for one.
  std::function<double(EventRef)> scale_of_work;
  std::function<bool(const Dependencies::Wait&)> skips_wait;
};

// How long each of `selection.windows()` takes when its dependencies are played again.
std::vector<Duration> replay(const Selection& selection, const Change& change);

// The same for a rank of a job, whose collectives end when the other ranks let them.
Skeleton skeleton_of(const Selection& selection, const Change& change);

// The same, as the time saved against an unchanged replay. Work hidden behind other work saves
// none.
std::vector<Duration> savings(const Selection& selection, const Change& change);

}  // namespace opscope
