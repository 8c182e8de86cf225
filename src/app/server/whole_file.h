#pragma once

#include "import/runs/survey.h"

namespace opscope::server {

// Whether a profile ends where its format says that it should. It reads the file through once.
bool looks_whole(const Candidate& file);

}  // namespace opscope::server
