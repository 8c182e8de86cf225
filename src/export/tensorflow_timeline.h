#pragma once

#include <span>

#include "base/text/json_writer.h"
#include "export/chrome_trace.h"

namespace opscope {

// Lays StepStats out as TensorFlow's timeline.Timeline does, so that what reads one reads both.
void write_tensorflow_timeline(std::span<const Profile> profiles, const TraceOptions& options,
                               JsonWriter& json);

}  // namespace opscope
