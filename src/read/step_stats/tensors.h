#pragma once

#include <string_view>

#include "profile/builder.h"

namespace opscope::step_stats {

// Reads a binary TensorDescription. The caller fills in the tensor's name and node.
Tensor parse_tensor(std::string_view description, ProfileBuilder& builder);

}  // namespace opscope::step_stats
