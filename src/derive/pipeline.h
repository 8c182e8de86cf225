#pragma once

#include "model/profile.h"

namespace opscope {

// Fills each thread's `feeds_pipeline`: the input pipeline's stages, all that runs inside them or
// inside a wait for input, and the functions that they hand to other threads.
void derive_pipeline(Profile& profile);

}  // namespace opscope
