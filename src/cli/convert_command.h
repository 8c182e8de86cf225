#pragma once

#include "cli/command.h"

namespace opscope {

Command convert_command();

}  // namespace opscope
