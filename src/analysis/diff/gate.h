#pragma once

#include <string>
#include <vector>

#include "result/result.h"

namespace opscope {

// Turns a diff into a pass or a fail, for CI.
struct Gate {
  double limit = 0;  // A share of the value before.
  std::vector<std::string> metrics{"step_us"};
  bool fails_if_unsure = false;

  // Returns why it fails, if it does. Adds that to the layout, and a warning for each metric that
  // passed only because it could not be judged.
  std::vector<std::string> apply(Result& diff) const;
};

}  // namespace opscope
