#pragma once

#include "app/cli/command.h"
#include "features/analysis.h"

namespace opscope {

// The analysis's own command, with --sizes, which can stand in for the profile.
Command shapes_command(const Analysis& analysis);

}  // namespace opscope
