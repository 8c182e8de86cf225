#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "import/runs/survey.h"

namespace opscope {

// What one host or rank wrote of one capture.
struct Member {
  std::vector<const Candidate*> files;  // One, or one for each step, in order.
  std::optional<std::int64_t> rank;     // As stated, or else as its path suggests.
  std::optional<ClockSpan> time;
  std::int64_t recorded_ns = 0;  // By its name, or else its last change.

  const Candidate& first() const { return *files.front(); }
};

// The one place that decides which files belong together: those of one job that were recorded at
// once. Files that repeat another are left out.
std::vector<std::vector<Member>> find_captures(const std::vector<Candidate>& files);

}  // namespace opscope
