#pragma once

#include <string_view>

#include "features/diff/statistics.h"
#include "features/diff/steady_run.h"
#include "result/table.h"

namespace opscope {

TableSchema op_changes_schema();

struct OpChanges {
  struct Totals {
    double before_us = 0;
    double counted_us = 0;  // What ops add by running more or less often, at their old pace.
  };

  Table table;  // Every op of either run, the largest change first.
  std::map<Side, Totals> totals;

  // `by` is "name" or "type".
  static OpChanges between(std::span<const SteadyRun> before, std::span<const SteadyRun> after,
                           std::string_view by, const Noise& noise);

  // One side's `counted_us`, as a share of a step.
  double counted_share(Side side, double step_us) const;
};

}  // namespace opscope
