#pragma once

#include <string_view>

#include "base/io/bytes.h"
#include "import/reading.h"

namespace opscope {

// Whether text holds TensorFlow's, PyTorch's or XLA's word that an allocation was turned down.
bool has_memory_failure(std::string_view text);

// Reads each such failure in a job's log, whatever stands before its lines or between them.
void read_memory_log(const Bytes& bytes, Reading& reading);

}  // namespace opscope
