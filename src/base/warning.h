#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

namespace opscope {

// Something that was skipped, repaired or chosen on the user's behalf.
struct Warning {
  std::string id;
  std::string message;
  std::int64_t count = 1;

  auto operator<=>(const Warning&) const = default;
};

// Counts one kind of fault in a file, so that a million of them make one warning.
struct FaultCount {
  std::int64_t count = 0;
  std::uint64_t first_offset = std::numeric_limits<std::uint64_t>::max();

  void add(std::uint64_t offset) { merge({.count = 1, .first_offset = offset}); }

  void merge(const FaultCount& other) {
    count += other.count;
    first_offset = std::min(first_offset, other.first_offset);
  }
};

}  // namespace opscope
