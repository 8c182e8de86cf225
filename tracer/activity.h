#pragma once

#include <cupti.h>

#include <cstdint>

namespace opscope::tracer {

// What reading a record needs from the loaded CUPTI.
struct ActivityContext {
  decltype(&cuptiGetCallbackName) name_of_call = nullptr;
  std::int64_t clock_offset_ns = 0;  // From CUPTI's clock to the spool's.
};

// Copies a record of any CUPTI from CUDA 10 on into the spool, if it is of use and in the window.
void spool_activity(const CUpti_Activity& record, const ActivityContext& context);

}  // namespace opscope::tracer
