#pragma once

#include <string>

#include "analysis/step_facts.h"
#include "result/finding.h"

namespace opscope {

// Gives the finding its cost, share and severity. `saving` is of the mean step, or of the whole
// span in a run that has no steps.
void set_cost(Finding& finding, WideDuration saving, const StepSummary& summary);

// "21.3 ms a step", or "2.13 s in all" in a run that has no steps.
std::string per_step(WideDuration time, const StepSummary& summary);

}  // namespace opscope
