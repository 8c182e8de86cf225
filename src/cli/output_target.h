#pragma once

#include <string>

#include "cli/command.h"
#include "read/runs/run.h"

namespace opscope {

// Throws if `target`, which `flag` named, is the given path or one of the run's files.
void refuse_to_overwrite(const Options& given, const Run& run, const std::string& target,
                         std::string_view flag);

}  // namespace opscope
