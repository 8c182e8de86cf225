#pragma once

#include "model/builder.h"

namespace opscope {

// Makes it a step marker if its name is PyTorch's own or a serving engine's.
bool describe_step_marker(LabelSpec& spec);

// For an op, or for a range that record_function names.
void describe_pytorch_range(bool is_op, LabelSpec& spec);

// For a frame of a stack, such as "train.py(46): main" or "nn.Module: Linear_3".
void describe_python_frame(LabelSpec& spec);

// Whether it is one layer's, as "nn.Module: Linear_3" and "FSDP::pre_forward (blocks.3)" are.
bool names_a_layer(std::string_view name);

}  // namespace opscope
