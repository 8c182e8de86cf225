#pragma once

#include "model/profile.h"

namespace opscope {

// Cuts evaluations and checkpoints out of the steps' `host_time`, and fills the profile's `pauses`.
// An evaluation becomes a step of its own. What comes before either goes to the step before.
void cut_out_pauses(Profile& profile);

}  // namespace opscope
