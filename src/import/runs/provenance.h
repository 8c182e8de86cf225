#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "import/format.h"
#include "import/source.h"

namespace opscope {

// Nanoseconds on the clock of the host that recorded.
struct ClockSpan {
  std::int64_t start = 0;
  std::int64_t end = 0;

  // Zero or less where they overlap.
  std::int64_t gap_to(const ClockSpan& other) const {
    return std::max(start, other.start) - std::min(end, other.end);
  }
};

// What a file itself says of the capture that it is part of. Its name has no say here.
struct Provenance {
  std::string host;
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> world_size;
  std::optional<ClockSpan> time;
  std::uint32_t merged_hosts = 0;  // How many hosts, ranks or processes it holds, if several.
};

// 2001 and 2096. What lies outside is no date, and sums of dates cannot overflow.
constexpr double kEarliestDateNs = 1e18;
constexpr double kLatestDateNs = 4e18;

// A file states it this near one of its ends.
constexpr size_t kEndBytes = 1 << 16;

inline std::string_view tail_of(std::string_view content) {
  return content.substr(content.size() - std::min(content.size(), kEndBytes));
}

}  // namespace opscope
