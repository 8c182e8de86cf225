#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/io/bytes.h"
#include "import/reading.h"

namespace opscope {

// Whether text holds a printed NodeExecStats.
bool has_printed_step_stats(std::string_view text);

// Reads `print(run_metadata)` or any fragment of it, also among log lines or commented out.
void read_printed_step_stats(const Bytes& bytes, Reading& reading);

// The binary form of a TensorDescription as Timeline prints it, which is without quotes.
std::optional<std::string> encode_timeline_tensor(std::string text);

}  // namespace opscope
