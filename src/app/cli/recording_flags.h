#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/cli/command.h"
#include "base/io/terminal.h"

// What `record` and `capture` share.
namespace opscope {

// -o and --run, then --no-report and the report's output flags.
std::vector<Flag> recording_flags(const std::vector<Flag>& own);

// Throws unless the flag, if given, is a time such as 500ms, 2s or 1m. A bare number is seconds.
std::optional<std::chrono::milliseconds> time_in(const Options& given, std::string_view name);

// Says where the run is and, unless --no-report was given, prints its report. Never throws.
void report_recording(const std::string& folder, const Options& given, StandardStream stream);

}  // namespace opscope
