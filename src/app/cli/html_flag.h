#pragma once

#include "app/cli/command.h"
#include "app/cli/open_runs.h"

namespace opscope {

// Gives the report command --html FILE, which writes the page as well as the usual output.
void add_html_flag(Command& report);

// Null unless a run in memory can serve as it is.
const server::OpenRun* run_for_page(const Options& given, const OpenRuns& held);

}  // namespace opscope
