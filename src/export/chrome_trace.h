#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/io/output.h"
#include "base/warning.h"
#include "model/profile.h"

namespace opscope {

// How a converted trace starts.
constexpr std::string_view kChromeTraceMark = R"({"writtenBy":"opscope",)";

struct TraceOptions {
  // Which time stands for an op that ran on a GPU, in a StepStats.
  enum class OpTime : std::uint8_t {
    kSchedule,  // The host's launch.
    kGpu,       // Its kernels.
    kAll,       // From the launch to its last kernel's end.
  };

  bool show_dataflow = true;
  bool show_memory = false;
  OpTime op_time = OpTime::kSchedule;
};

// Writes every event as Chrome trace JSON. The profiles must be derived, with their details.
// The warnings are of arrows that a viewer would take for errors, which are left out.
std::vector<Warning> write_chrome_trace(std::span<const Profile> profiles,
                                        const TraceOptions& options, Output& output);

}  // namespace opscope
