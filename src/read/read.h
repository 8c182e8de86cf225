#pragma once

#include "base/progress.h"
#include "profile/profile.h"
#include "read/runs/run.h"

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
