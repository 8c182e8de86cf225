#pragma once

#include "app/cli/command.h"

namespace opscope {

Command capture_command();

}  // namespace opscope
