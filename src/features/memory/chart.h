#pragma once

#include <string>

#include "features/memory/history.h"

namespace opscope {

// Use over time in a few lines of block characters, each starting with a space. A column shows
// the most in use during its stretch, so no peak falls between two. Empty if no time passes.
std::string draw_usage(const MemoryHistory::Parts& history);

}  // namespace opscope
