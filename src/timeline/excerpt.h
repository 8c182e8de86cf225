#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "timeline/timeline.h"

namespace opscope::timeline {

// The stretches of a timeline that are kept where all of it will not fit.
struct Excerpt {
  // By participant, in order and apart. The first host's steps choose every host's.
  std::map<std::uint32_t, std::vector<Span>> windows;
  // The typical steps that it holds whole; none if there are no steps, or if one is too large.
  std::vector<std::int64_t> steps;
  Span opening;  // What to show first.
};

struct Wanted {
  std::uint32_t participant = 0;
  Span span;
};

// A few consecutive steps that are closest to the median, and then as much of each wanted stretch
// as there is room for: about `most_events` in all. `hosts` has the steps to choose from.
Excerpt choose_excerpt(const Timeline& timeline, const std::vector<Host>& hosts,
                       std::int64_t most_events, const std::vector<Wanted>& wanted);

}  // namespace opscope::timeline
