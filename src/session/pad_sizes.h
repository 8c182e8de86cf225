#pragma once

#include <string>

#include "base/parallel/progress.h"
#include "derive/selection/request.h"
#include "result/result.h"
#include "session/chosen_run.h"

namespace opscope {

// `shapes` with a plan for the sizes in a file. A run, if there is one, gives the framework and
// what a step and a new shape cost. The file is no option of the analysis itself, since those can
// come from a browser.
Result pad_sizes(const std::string& file, const std::string& columns, Request request,
                 const ChosenRun* run, Progress* progress = nullptr);

}  // namespace opscope
