#pragma once

#include "app/cli/command.h"

namespace opscope {

Command serve_command();

}  // namespace opscope
