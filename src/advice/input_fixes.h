#pragma once

#include <string>

#include "analysis/input_facts.h"

namespace opscope {

struct InputRemedy {
  std::string diagnosis;
  std::string fix;
};

// Why the blocking stage is slow, and what to write instead.
InputRemedy remedy_for(const InputFacts& input, Framework framework);

}  // namespace opscope
