#pragma once

#include <string>

#include "app/cli/command.h"

namespace opscope {

// CLI11's own layout changes between its versions, and the later ones reflow a footer's table.

std::string help_of_program();
std::string help_of(const Command& command);

}  // namespace opscope
