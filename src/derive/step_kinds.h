#pragma once

#include "model/profile.h"

namespace opscope {

// Tells training steps, which compute gradients, from the evaluations among them.
void derive_step_kinds(Profile& profile);

}  // namespace opscope
