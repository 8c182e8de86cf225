#include "export/nested_lanes.h"

#include "base/lanes.h"

namespace opscope {

std::vector<std::uint32_t> nested_lanes(const Track& track) {
  std::vector<std::uint32_t> lanes;
  std::vector<Duration> open_ends;
  Lanes others;
  for (EventIndex event = 0; event < track.size(); ++event) {
    while (!open_ends.empty() && open_ends.back() <= track.start[event]) open_ends.pop_back();
    if (open_ends.empty() || track.end(event) <= open_ends.back()) {
      open_ends.push_back(track.end(event));
    } else {
      lanes.resize(track.size());
      lanes[event] = 1 + others.place(track.interval(event));
    }
  }
  return lanes;
}

}  // namespace opscope
