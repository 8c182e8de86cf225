#pragma once

#include <map>
#include <string>
#include <vector>

#include "derive/selection/selection.h"
#include "features/shapes/buckets.h"

namespace opscope {

// The sizes of the first tensor whose shape changes from step to step, where shapes are recorded.
struct SeenSizes {
  struct Input {
    std::string op;
    std::vector<int> axes;  // One or two.

    auto operator<=>(const Input&) const = default;
  };

  std::map<Input, SizeCounts> inputs;  // One count for each step.

  static SeenSizes of(const Selection& selection);
  void merge(SeenSizes&& other);

  // Null when no shape varies.
  const std::pair<const Input, SizeCounts>* most_seen() const;
};

}  // namespace opscope
