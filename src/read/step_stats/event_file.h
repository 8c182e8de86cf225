#pragma once

#include <string_view>
#include <vector>

#include "read/reading.h"

namespace opscope {

// Whether `head` starts with a TFRecord, and whether that opens a TensorBoard event file.
bool is_record_file(std::string_view head);
bool is_event_file(std::string_view head);

// Every RunMetadata in an event file that holds timings.
std::vector<std::string_view> find_run_metadata(std::string_view file, Faults& faults);

}  // namespace opscope
