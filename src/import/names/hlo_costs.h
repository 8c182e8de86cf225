#pragma once

#include <string>
#include <string_view>

#include "base/hash_map.h"
#include "import/names/tensor_types.h"
#include "model/label.h"

namespace opscope {

// Counts the arithmetic of an HloModuleProto's instructions, by the rules of XLA's cost analysis.
class HloCosts {
 public:
  struct Cost {
    OpCost cost;
    std::string shapes;  // Of its operands.
    bool is_library_call = false;
    TensorType sent;  // What a collective's member puts in, as one row of elements.
  };

  // Each computation comes after those that it calls. The result is by instruction name.
  HashMap<std::string_view, Cost> add_computation(std::string_view computation);

 private:
  HashMap<std::uint64_t, OpCost> computations_;  // By id.
};

}  // namespace opscope
