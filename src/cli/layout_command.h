#pragma once

#include "analysis/analysis.h"
#include "cli/command.h"

namespace opscope {

// The analysis's own command, made to take a graph as well as a profile.
Command layout_command(const Analysis& analysis);

}  // namespace opscope
