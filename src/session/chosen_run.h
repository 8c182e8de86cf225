#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "features/analysis.h"
#include "import/runs/find.h"

namespace opscope {

class LoadedRun;

// One run under a path.
struct ChosenRun {
  Run run;
  RunListing listing;
  std::vector<RunListing> all;  // Newest first.
  std::vector<Run> repeats;     // The other runs of the same program, which `diff` uses too.
  std::vector<Warning> warnings;
  std::string arguments;              // What opens it again, quoted for a shell; empty for a pipe.
  const LoadedRun* loaded = nullptr;  // If set, answers come from this and not from the files.

  // With no word of the path's other files, nor of those that `filter` leaves out, for a report
  // that is passed on.
  ChosenRun alone(const Filter& filter = {}) const;
};

// A folder's archives are slow to open, so a question about one run leaves them shut if it can.
enum class Archives : std::uint8_t { kIfNeeded, kAll };

// The run called `name`, or the newest if that is empty. A name with * gives the newest that fits
// it, with the others as its repeats. Throws, listing those that there are.
ChosenRun choose_run(const std::string& path, const std::string& name = "",
                     Archives archives = Archives::kIfNeeded);
ChosenRun choose_run(Survey survey, const std::string& path, const std::string& name,
                     Archives archives = Archives::kIfNeeded);
ChosenRun choose_run(const FoundRuns& found, const std::string& path, const std::string& name);

RunListing listing_of(const Run& run);

}  // namespace opscope
