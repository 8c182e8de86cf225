#pragma once

#include <string_view>

#include "features/diff/statistics.h"
#include "features/diff/steady_run.h"
#include "result/table.h"

namespace opscope {

TableSchema op_changes_schema();

// Every op of either side, the largest change first. `by` is "name" or "type".
Table op_changes_table(std::span<const SteadyRun> before, std::span<const SteadyRun> after,
                       std::string_view by, const Noise& noise);

// The share of a step that one side's ops in that table add by running more or less often.
double counted_share(const Table& op_changes, Side side, double step_us);

}  // namespace opscope
