#pragma once

#include "cli/command.h"

namespace opscope {

Command tune_command();

}  // namespace opscope
