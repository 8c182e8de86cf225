#pragma once

#include "app/cli/command.h"

namespace opscope {

Command tune_command();

}  // namespace opscope
