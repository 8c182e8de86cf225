#pragma once

#include "app/cli/command.h"

namespace opscope {

Command sql_command();

}  // namespace opscope
