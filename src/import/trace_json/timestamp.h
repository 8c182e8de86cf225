#pragma once

#include <optional>
#include <string_view>

#include "base/time.h"

namespace opscope::trace_json {

// Microseconds in decimal, rounded to the picosecond. A double would resolve only 0.25 µs of a
// date.
std::optional<WideDuration> parse_microseconds(std::string_view text);

}  // namespace opscope::trace_json
