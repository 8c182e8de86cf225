#pragma once

#include "import/names/fields.h"
#include "model/builder.h"

namespace opscope {

// Each sets `shapes` from what its framework recorded and, for an op whose arithmetic is known,
// `cost`. FLOPs stay unknown wherever the record leaves a stride or a transposition open.
void describe_tensorflow_inputs(const Fields& fields, LabelSpec& spec);
void describe_pytorch_inputs(const Fields& fields, LabelSpec& spec);
void describe_onnx_inputs(const Fields& fields, LabelSpec& spec);

}  // namespace opscope
