#pragma once

#include "app/cli/command.h"

namespace opscope {

Command convert_command();

}  // namespace opscope
