#pragma once

#include "analysis/analysis.h"
#include "cli/command.h"

namespace opscope {

// The analysis's own command, with --sizes, which can stand in for the profile.
Command shapes_command(const Analysis& analysis);

}  // namespace opscope
