#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "app/record/cuda/process_trace.h"

namespace opscope {

struct StepChoice {
  std::string name;  // Part of a range's name. If empty, the range is chosen and the rest unused.
  std::int64_t skip = 0;
  std::optional<std::int64_t> count;
};

// The steps of a program that has no framework to mark them: the runs of one of its NVTX ranges.
struct RangeSteps {
  struct Span {
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
  };

  std::string name;
  std::int64_t first_number = 0;
  std::vector<Span> ranges;  // In start order.
  // As many, and together as long, but with no overlap: where ranges run at once, a step lasts from
  // the end of one to the end of the next.
  std::vector<Span> steps;
  std::int64_t most_at_once = 0;
};

// Only ranges that had finished by `until_ns` count. Empty if none will do.
RangeSteps find_range_steps(const ProcessTrace& trace, const StepChoice& choice,
                            std::int64_t until_ns);

}  // namespace opscope
