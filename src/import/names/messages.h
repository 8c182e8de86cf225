#pragma once

#include <string>
#include <string_view>

#include "import/names/fields.h"
#include "model/builder.h"

// What a collective sends, and to whom.
namespace opscope {

// "float32" for any of its spellings, as "Float" or "f32". Empty when unknown.
std::string message_type_named(std::string_view dtype);
// From a kernel's name. Only one that reduces has a type.
std::string message_type_in(std::string_view kernel);

// PyTorch says this on a collective's kernel, on the op that launches it, or on a range between.
void describe_pytorch_message(const Fields& fields, LabelSpec& spec);

}  // namespace opscope
