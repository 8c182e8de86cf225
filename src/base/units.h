#pragma once

#include <cstdint>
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

// "1 step", "20 steps"; `noun` takes a plain -s.
std::string count_of(std::int64_t count, std::string_view noun);

}  // namespace opscope
