#pragma once

#include <optional>
#include <string>

#include "features/fixes/fixes.h"
#include "features/input/input_facts.h"
#include "features/inventory.h"

namespace opscope {

struct InputRemedy {
  std::string diagnosis;
  Advice fix;
  // How many batches would be loaded at once, beside the rest of the step, if that is a limit.
  std::optional<int> at_once;
};

// Why the blocking stage is slow, and what to write instead.
// `wait_ratio` is the wait divided by the rest of the step.
InputRemedy remedy_for(const InputFacts& input, const Inventory& inventory, double wait_ratio);

}  // namespace opscope
