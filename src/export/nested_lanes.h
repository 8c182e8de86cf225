#pragma once

#include <vector>

#include "model/track.h"

namespace opscope {

// Viewers drop an event that overlaps another of its thread in part. This gives each event a lane
// on which all events nest, or nothing when the track needs only one.
std::vector<std::uint32_t> nested_lanes(const Track& track);

}  // namespace opscope
