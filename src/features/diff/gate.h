#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "features/diff/diff.h"

namespace opscope {

// Turns a diff into a pass or a fail, for CI.
struct Gate {
  double limit = 0;  // A share of the value before.
  std::vector<std::string> metrics{"step_us"};
  bool fails_if_unsure = false;

  struct Outcome {
    enum Kind : std::uint8_t { kPassed, kUndecided, kFailed } kind = kPassed;
    std::string reason;  // Empty if it passed.
  };

  // Also adds the outcome to the layout, and as a warning if it is undecided.
  Outcome apply(Diff& diff) const;
};

}  // namespace opscope
