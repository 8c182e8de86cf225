#pragma once

#include <string_view>

#include "analysis/diff/steady_run.h"
#include "result/table.h"

namespace opscope {

TableSchema op_changes_schema();

// Every op of either run, the largest change first. `by` is "name" or "type".
Table op_changes_table(const SteadyRun& before, const SteadyRun& after, std::string_view by,
                       double noise);

}  // namespace opscope
