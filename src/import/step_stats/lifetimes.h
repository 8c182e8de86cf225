#pragma once

#include <cstdint>
#include <vector>

#include "model/profile.h"

namespace opscope::step_stats {

// What StepStats records of memory under each node, besides its outputs.
struct NodeMemory {
  // A free, with negative bytes, stands under the node that allocated.
  struct Change {
    std::uint32_t node = 0;
    StringId allocator = 0;
    Duration time{};
    std::int64_t bytes = 0;
  };
  // All that an allocator had in use when the node ended.
  struct Level {
    std::uint32_t node = 0;
    StringId allocator = 0;
    std::int64_t bytes = 0;
  };

  std::vector<Change> changes;  // Both in node order.
  std::vector<Level> levels;
};

// Fills the profile's allocations, one run of the graph at a time. An allocator with no recorded
// changes gets an estimate: each buffer lives from its producer's start to its last reader's end.
void add_lifetimes(const NodeMemory& memory, Profile& profile);

}  // namespace opscope::step_stats
