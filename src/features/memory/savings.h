#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "features/memory/heaps.h"

namespace opscope {

// What one change to the program would take off a heap's peak.
struct Saving {
  enum class Change : std::uint8_t {
    kHalfBatch,
    kCheckpointing,
    kFusedLoss,
    kLighterOptimizer,
    kFusedOptimizer,
    kSharding,
    kExpandableSegments,
  };

  Change change = Change::kHalfBatch;
  std::string subject;  // The layers or the line that it concerns.
  std::int64_t bytes = 0;
};

// Each replays the heap between two moments with some blocks made smaller, so a peak that moves
// elsewhere is found there. The largest comes first, and the negligible are left out.
std::vector<Saving> find_savings(const Profile& profile, const Heap& heap,
                                 std::pair<std::size_t, std::size_t> moments, std::size_t peak);

}  // namespace opscope
