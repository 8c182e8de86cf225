#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/io/child_process.h"

namespace opscope {

struct CudaOptions {
  std::string tracer;                     // The library to inject.
  std::vector<std::string> cupti_copies;  // Paths or bare names, the likeliest first.
  std::chrono::milliseconds delay{};
  bool report_follows = false;
};

struct RecordOptions {
  std::vector<std::string> command;
  Variables variables;  // For the program, on top of ours.
  std::string log_folder;
  std::string run_name;
  std::int64_t skip = 0;
  std::optional<std::int64_t> num_steps;
  std::optional<std::chrono::milliseconds> duration;
  std::int64_t most_bytes = 0;  // Of each process's events.
  std::string step_at;
  bool details = true;
  bool run_metadata = false;
  bool exit_after = false;
  std::string trial;  // For `try`: the JSON of a Plan, as in python/opscope/recording/trial.py.
  std::optional<CudaOptions> cuda;  // Our own tracer, in place of a framework's profiler.
};

struct Recording {
  ProcessEnd end;
  bool was_signalled = false;  // Someone asked it, through us, to stop or to do something.
  std::string folder;          // The run's; empty when nothing was recorded.
};

using Say = std::function<void(const std::string&)>;

// Runs the program to its end, and tells the user through `say` what becomes of the profile.
// Throws only before the program has started.
Recording record(const RecordOptions& options, const Say& say);

}  // namespace opscope
