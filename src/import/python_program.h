#pragma once

#include "model/profile.h"

namespace opscope {

// Fills the profile's `python` from the track that `record` adds. The tracks must be sorted.
void read_python_program(Profile& profile, bool with_memory);

}  // namespace opscope
