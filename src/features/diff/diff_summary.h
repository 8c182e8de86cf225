#pragma once

#include "features/diff/diff.h"
#include "features/diff/diff_sides.h"
#include "features/diff/op_changes.h"

namespace opscope {

TableSchema diff_summary_schema();

// Each adds to `diff.metrics`, and to its first table, which has that schema.
void add_time_metrics(const LikeSteps& steps, const Noise& noise, const OpChanges& ops, Diff& diff);
void add_kind_metric(const LikeSteps& steps, const EstimatedChange& step, Diff& diff);
void add_peak(const DiffSide& before, const DiffSide& after, const Noise& noise, Diff& diff);

}  // namespace opscope
