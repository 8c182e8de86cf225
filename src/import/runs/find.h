#pragma once

#include <vector>

#include "base/warning.h"
#include "import/runs/run.h"
#include "import/runs/survey.h"

namespace opscope {

struct FoundRuns {
  std::vector<Run> runs;  // Newest first, never empty.
  std::vector<Warning> warnings;
};

// Throws when there is no profile, saying what was there and why it was passed over.
FoundRuns runs_in(Survey survey);

}  // namespace opscope
