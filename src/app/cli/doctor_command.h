#pragma once

#include "app/cli/command.h"

namespace opscope {

Command doctor_command();

}  // namespace opscope
