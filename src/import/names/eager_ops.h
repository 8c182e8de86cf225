#pragma once

#include "model/builder.h"

namespace opscope {

// Recent TensorFlow writes no op event for an eager op, only the calls around it. This makes the
// innermost of those calls the op, wherever it holds none.
void name_eager_ops(ProfileBuilder& builder);

}  // namespace opscope
