#pragma once

#include "app/trial/experiment.h"
#include "result/result.h"

namespace opscope::trial {

std::vector<TableSchema> schemas();
Result present(const Experiment& experiment);

}  // namespace opscope::trial
