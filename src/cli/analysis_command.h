#pragma once

#include "analysis/analysis.h"
#include "cli/command.h"

namespace opscope {

// `analysis` must outlive the command, as the registry's do.
Command analysis_command(const Analysis& analysis);

}  // namespace opscope
