#pragma once

#include <span>

#include "export/chrome_trace.h"
#include "export/trace_writer.h"

namespace opscope {

// Lays StepStats out as TensorFlow's timeline.Timeline does, so that what reads one reads both.
void write_tensorflow_timeline(std::span<const Profile> profiles, const TraceOptions& options,
                               TraceWriter& trace);

}  // namespace opscope
