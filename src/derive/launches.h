#pragma once

#include "derive/links.h"
#include "model/profile.h"

namespace opscope {

// Fills each device event's `origin`, but for its step: the launch, the op, and the op's execution.
void derive_launches(Profile& profile, const Causes& causes);

}  // namespace opscope
