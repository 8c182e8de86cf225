#pragma once

#include <string>
#include <vector>

#include "import/runs/run.h"
#include "import/runs/survey.h"

namespace opscope {

// A survey's captures as named runs, newest first. Those in archives follow the others, and those
// with no events come last. A run that waits for an unfinished file is left out.
std::vector<Run> group_runs(const Survey& survey);

// The run with that name; else those that have a file or a folder of that name.
std::vector<const Run*> runs_called(const std::vector<Run>& runs, const std::string& name);

}  // namespace opscope
