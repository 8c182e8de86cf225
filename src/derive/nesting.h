#pragma once

#include "model/profile.h"

namespace opscope {

// Fills each counted track's `parent` and `self`.
void derive_nesting(Profile& profile);

}  // namespace opscope
