#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/cli/command.h"
#include "app/record/record.h"
#include "base/io/scratch_folder.h"
#include "base/io/terminal.h"

// What `record` shares with `capture` and `try`.
namespace opscope {

// -o and --run, then --no-report and the report's output flags.
std::vector<Flag> recording_flags(const std::vector<Flag>& own);

constexpr TimeValue kDelayValue{.bare_unit = "s"};
constexpr TimeValue kDurationValue{.bare_unit = "s", .least = std::chrono::milliseconds(1)};
std::optional<std::chrono::milliseconds> in_milliseconds(std::optional<Duration> time);

// Links CUPTI into `links` for the program alone, if it is on the machine and would not be found.
void make_cupti_found(RecordOptions& options, std::optional<ScratchFolder>& links);

// Says where the run is and, unless --no-report was given, prints its report. Never throws.
void report_recording(const std::string& folder, const Options& given, StandardStream stream);

}  // namespace opscope
