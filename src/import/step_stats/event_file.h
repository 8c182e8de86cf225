#pragma once

#include <string_view>
#include <vector>

#include "import/reading.h"

namespace opscope {

// Whether `head` starts with a TFRecord, and whether that opens a TensorBoard event file.
bool is_record_file(std::string_view head);
bool is_event_file(std::string_view head);

struct EventFileContent {
  std::vector<std::string_view> timed_runs;    // Each a RunMetadata.
  std::vector<std::string_view> untimed_runs;  // The same, with only graphs.
  std::vector<std::string_view> graphs;        // Each a GraphDef, as the program built it.
};

EventFileContent find_in_event_file(std::string_view file, Faults& faults);

}  // namespace opscope
