#pragma once

#include <vector>

#include "read/runs/run.h"
#include "read/runs/survey.h"

namespace opscope {

// Sorts a survey's profiles into runs, newest first, leaving out files that repeat another.
std::vector<Run> group_runs(const Survey& survey);

}  // namespace opscope
