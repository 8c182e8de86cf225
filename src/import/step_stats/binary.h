#pragma once

#include <string_view>

#include "base/io/bytes.h"
#include "import/reading.h"

namespace opscope {

void read_run_metadata(const Bytes& bytes, Reading& reading);
void read_step_stats(const Bytes& bytes, Reading& reading);

// Reads every RunMetadata in a TensorBoard event file.
void read_event_file(const Bytes& bytes, Reading& reading);

// Reads the `local.trace` of TensorFlow 2.0 and 2.1.
void read_local_trace(const Bytes& bytes, Reading& reading);

}  // namespace opscope
