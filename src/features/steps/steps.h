#pragma once

#include "features/analysis.h"
#include "features/steps/step_facts.h"

namespace opscope {

TableSchema summary_schema();
TableSchema breakdown_schema();

// Adds the tables `summary`, `breakdown` and `step_kinds`, and their sentence and bars. Needs
// StepFacts and RooflineFacts.
void add_step_overview(const Context& context, Result& result);

Analysis steps_analysis();

Advisor eager_ops_advisor();
// `straggler`, and `exposed-communication` for the rest of the time in collectives.
Advisor slow_copies_advisor();
Advisor device_copies_advisor();
Advisor host_sync_advisor();
// The host does not keep the device busy: all through the step, or in a few long gaps.
Advisor launch_bound_advisor();
Advisor device_idle_advisor();
Advisor queued_work_advisor();
// `tensor-cores-unused`, `unaligned-matmul`, `unfused-attention` and `unfused-elementwise`.
Advisor slow_kernels_advisor();
// `slow-python`, and the evaluations and checkpoints between steps.
Advisor slow_python_advisor();

}  // namespace opscope
