#pragma once

#include <string_view>
#include <vector>

#include "timeline/events.h"

namespace opscope::timeline {

// From a launch or an op to its device work, from a tensor's producer to a consumer, or along a
// flow that the file itself draws.
struct Arrow {
  EventId from = 0;
  EventId to = 0;
  std::string_view label;  // "launch", "op", or the tensor's or the flow's name.
};

class Arrows {
 public:
  explicit Arrows(const Events& events);

  std::span<const Arrow> leaving(EventId id) const;
  std::span<const Arrow> reaching(EventId id) const;

 private:
  std::vector<Arrow> by_source_;
  std::vector<Arrow> by_target_;
};

}  // namespace opscope::timeline
