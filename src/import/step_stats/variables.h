#pragma once

#include "import/step_stats/graph.h"
#include "model/builder.h"

namespace opscope::step_stats {

// Lists the variables among the profile's nodes and in `graphs`, with how each is read.
void add_variables(const Graphs& graphs, ProfileBuilder& builder);

}  // namespace opscope::step_stats
