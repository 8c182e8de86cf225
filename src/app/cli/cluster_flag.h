#pragma once

#include "app/cli/command.h"
#include "features/analysis.h"

namespace opscope {

void add_cluster_flag(Command& command, const Analysis& analysis);

// What a worker runs.
Command reduce_command();

}  // namespace opscope
