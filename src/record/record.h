#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/child_process.h"

namespace opscope {

struct RecordOptions {
  std::vector<std::string> command;
  Variables variables;  // For the program, on top of ours.
  std::string log_folder;
  std::string run_name;
  std::int64_t skip = 0;
  std::optional<std::int64_t> num_steps;
  std::optional<std::chrono::milliseconds> duration;
  std::string step_at;
  bool details = true;
  bool run_metadata = false;
  bool exit_after = false;
};

struct Recording {
  ProcessEnd end;
  std::string folder;  // The run's; empty when nothing was recorded.
};

// Runs the program to its end, and tells the user through `say` what becomes of the profile.
// Throws only before the program has started.
Recording record(const RecordOptions& options, const std::function<void(const std::string&)>& say);

}  // namespace opscope
