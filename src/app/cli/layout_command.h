#pragma once

#include "app/cli/command.h"
#include "features/analysis.h"

namespace opscope {

// The analysis's own command, made to take a graph as well as a profile.
Command layout_command(const Analysis& analysis);

}  // namespace opscope
