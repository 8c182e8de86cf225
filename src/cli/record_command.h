#pragma once

#include "cli/command.h"

namespace opscope {

Command record_command();

}  // namespace opscope
