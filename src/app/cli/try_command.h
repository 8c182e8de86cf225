#pragma once

#include "app/cli/command.h"

namespace opscope {

Command try_command();

}  // namespace opscope
