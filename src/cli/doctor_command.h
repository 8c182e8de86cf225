#pragma once

#include "cli/command.h"

namespace opscope {

Command doctor_command();

}  // namespace opscope
