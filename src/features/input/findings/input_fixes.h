#pragma once

#include <string>

#include "features/input/input_facts.h"
#include "features/inventory.h"

namespace opscope {

struct InputRemedy {
  std::string diagnosis;
  std::string fix;
  // It hides the loading behind the rest of the step, and makes it no faster.
  bool only_overlaps = false;
};

// Why the blocking stage is slow, and what to write instead.
// `wait_ratio` is the wait divided by the rest of the step.
InputRemedy remedy_for(const InputFacts& input, const Inventory& inventory, double wait_ratio);

}  // namespace opscope
