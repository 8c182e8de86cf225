#pragma once

#include "cli/command.h"

namespace opscope {

Command capture_command();

}  // namespace opscope
