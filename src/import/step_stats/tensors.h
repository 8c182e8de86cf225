#pragma once

#include <string>
#include <string_view>

#include "model/builder.h"

namespace opscope::step_stats {

// "[50,2]" for a binary TensorShapeProto; empty when its rank is unknown.
std::string shape_text(std::string_view shape);

// Reads a binary TensorDescription. The caller fills in the tensor's name and node.
Tensor parse_tensor(std::string_view description, ProfileBuilder& builder);

}  // namespace opscope::step_stats
