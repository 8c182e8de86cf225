#pragma once

#include "app/cli/command.h"

namespace opscope {

// Gives the report command --html FILE, which writes the page as well as the usual output.
void add_html_flag(Command& report);

}  // namespace opscope
