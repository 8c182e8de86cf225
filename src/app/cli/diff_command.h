#pragma once

#include "app/cli/command.h"

namespace opscope {

Command diff_command();

}  // namespace opscope
