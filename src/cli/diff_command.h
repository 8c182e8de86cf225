#pragma once

#include "cli/command.h"

namespace opscope {

Command diff_command();

}  // namespace opscope
