#pragma once

#include "app/cli/command.h"

namespace opscope {

// Prints docs/tables.md.
Command reference_command();

}  // namespace opscope
