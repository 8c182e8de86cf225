#pragma once

#include <string_view>

#include "import/reading.h"

namespace opscope {

void read_run_metadata(std::string_view file, Reading& reading);
void read_step_stats(std::string_view file, Reading& reading);

// Reads every RunMetadata in a TensorBoard event file.
void read_event_file(std::string_view file, Reading& reading);

// Reads the `local.trace` of TensorFlow 2.0 and 2.1.
void read_local_trace(std::string_view file, Reading& reading);

}  // namespace opscope
