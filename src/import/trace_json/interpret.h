#pragma once

#include "import/reading.h"
#include "import/trace_json/raw_trace.h"

namespace opscope::trace_json {

// Works out who wrote the trace, and fills the profile by their conventions.
void interpret(RawTrace trace, Reading& reading);

}  // namespace opscope::trace_json
