#pragma once

#include "app/trial/experiment.h"
#include "base/parallel/progress.h"

namespace opscope::trial {

using Timer = std::function<Notes(const std::vector<PlannedEdit>&, const Window&)>;

// Times the baseline and the changes in turn, and then confirms the winners together in fresh runs.
// It leaves what is known if a run is stopped. Throws if the baseline fails.
void run_rounds(Experiment& experiment, const Timer& time, std::size_t rounds, Progress& progress);

}  // namespace opscope::trial
