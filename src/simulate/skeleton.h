#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/time.h"

namespace opscope {

// A rank's replay, left open where it meets the others. All its work is folded into a few terms for
// each collective and step, so a whole job's fit in memory together.
struct Skeleton {
  // No earlier than `time`, moved by as much as that anchor is. Anchor 0 is the rank's start, which
  // never moves, and anchor n is the end of its nth collective.
  struct Term {
    std::uint32_t anchor = 0;
    Duration time{};
  };

  // An instant: the latest of a stretch of `terms`.
  struct Moment {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };

  struct Arrival {
    Moment moment;     // With no terms, the replay does not know that collective.
    double scale = 1;  // Of its transfer.
  };

  struct StepBounds {
    Moment start;
    Moment end;
  };

  std::vector<Term> terms;
  std::vector<Arrival> arrivals;  // At each of the rank's CollectiveCalls.
  std::vector<StepBounds> steps;  // Each of its windows, whether selected or not.

  std::span<const Term> terms_of(Moment moment) const {
    return std::span(terms).subspan(moment.first, moment.count);
  }
};

}  // namespace opscope
