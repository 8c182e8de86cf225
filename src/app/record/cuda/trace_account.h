#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "app/record/cuda/process_trace.h"
#include "app/record/cuda/range_steps.h"

// A trace in words.
namespace opscope {

// After this, CUPTI may have held records that it never handed over. kNever if it held none.
std::int64_t gpu_known_until_ns(const ProcessTrace& trace);

// What is missing from it, and why. These go into the profile.
std::vector<std::string> trace_warnings(const ProcessTrace& trace);

// What it holds, and what a step is.
std::vector<std::string> trace_summary(const ProcessTrace& trace, const RangeSteps& steps,
                                       const StepChoice& choice);

}  // namespace opscope
