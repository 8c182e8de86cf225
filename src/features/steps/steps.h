#pragma once

#include "features/analysis.h"
#include "features/steps/step_facts.h"

namespace opscope {

TableSchema summary_schema();
TableSchema breakdown_schema();

// Adds the tables `summary` and `breakdown`, and their sentence and bars. Needs StepFacts.
void add_step_overview(const Context& context, Result& result);

Analysis steps_analysis();

}  // namespace opscope
