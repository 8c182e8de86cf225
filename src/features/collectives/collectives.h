#pragma once

#include "features/analysis.h"

namespace opscope {

Analysis collectives_analysis();

Advisor communication_advisor();

// Whether files of the job's ranks are missing, or filtered out.
bool lacks_ranks(const Context& context);

}  // namespace opscope
