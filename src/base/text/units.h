#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace opscope {

// Numbers as people read them, to three significant digits.
std::string format_microseconds(double microseconds);  // 48.2 ms
std::string format_duration(WideDuration duration);
std::string format_bytes(double bytes);        // 1.50 MiB
std::string format_share(double share);        // 41%, 3.2%, <0.1%
std::string format_count(std::int64_t count);  // 57,506

std::string format_bytes(std::integral auto bytes) {
  return format_bytes(static_cast<double>(bytes));
}

// "12.5ms", "2 s" or "1min". A bare number takes `usual_unit`, if there is one. Nothing for other
// text, or for a time that is negative or not finite.
std::optional<double> parse_microseconds(std::string_view text, std::string_view usual_unit = "");

// "1 step", "20 steps"; `noun` takes a plain -s.
std::string count_of(std::int64_t count, std::string_view noun);

}  // namespace opscope
