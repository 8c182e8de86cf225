#pragma once

#include "app/cli/command.h"

namespace opscope {

Command record_command();

}  // namespace opscope
