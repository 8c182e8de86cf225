#pragma once

#include "base/parallel/progress.h"
#include "import/runs/run.h"
#include "model/profile.h"

namespace opscope {

struct ReadOptions {
  bool details = false;  // Keep everything: also arguments, counters and marks.
  // Keep allocations, variables and dataflow, and accept a file that tells only of those.
  bool memory = false;
  bool must_own = false;  // The profile will outlive its file's staying unchanged.
  Progress* progress = nullptr;
};

// Reads all that can be read, with warnings for the rest. Throws when that is nothing.
Profile read_profile(const RunFile& file, const ReadOptions& options);

}  // namespace opscope
