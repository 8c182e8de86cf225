#pragma once

#include "cli/command.h"

namespace opscope {

Command serve_command();

}  // namespace opscope
