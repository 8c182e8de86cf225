#pragma once

#include "profile/builder.h"
#include "read/step_stats/graph.h"

namespace opscope::step_stats {

// Lists the variables among the profile's nodes and in `graphs`, with how each is read.
void add_variables(const Graphs& graphs, ProfileBuilder& builder);

}  // namespace opscope::step_stats
