#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "app/record/cuda/process_trace.h"
#include "app/record/cuda/range_steps.h"

namespace opscope {

struct XSpaceContext {
  std::string host;
  std::int64_t wall_clock_offset_ns = 0;  // From the spool's clock to 1970.
  std::vector<std::string> warnings;
};

// Laid out as TensorFlow's are. An NVTX event has the stat `traced_by`, and a range also `op_name`
// and `op`: the name and type under which it counts as an op.
std::string to_xspace(const ProcessTrace& trace, const RangeSteps& steps,
                      const XSpaceContext& context);

}  // namespace opscope
