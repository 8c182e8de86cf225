#pragma once

#include <string>
#include <vector>

#include "features/analysis.h"

namespace opscope {

// One rule that turns facts into findings. `report` asks every advisor.
struct Advisor {
  std::vector<std::string> commands;  // The other analyses that show its findings.
  Needs needs;
  std::vector<Finding> (*advise)(const Context&) = nullptr;
};

const std::vector<Advisor>& advisors();

}  // namespace opscope
