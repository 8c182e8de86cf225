#pragma once

#include <functional>
#include <vector>

#include "tune/measure/backend.h"
#include "tune/request.h"

namespace opscope::tune {

// Told before each step what is about to run: a candidate, or with null anything else.
using Announce = std::function<void(const Trial* running)>;

// Sets up, checks and times every candidate in every layout, but for the casualties.
Measurement run_trials(Backend& backend, const Convolution& convolution, const Settings& settings,
                       const std::vector<Casualty>& casualties, const Announce& announce);

}  // namespace opscope::tune
