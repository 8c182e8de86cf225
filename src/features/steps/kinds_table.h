#pragma once

#include <string>

#include "features/steps/step_facts.h"
#include "result/result.h"

namespace opscope {

TableSchema step_kinds_schema();
Table step_kinds_table(const StepFacts& facts);
TableView step_kinds_view();

// "A decode step takes 2.00 ms, and a prefill step 5.00 ms." Empty unless the run serves, or has
// several kinds.
std::string describe_kinds(const StepFacts& facts);

}  // namespace opscope
