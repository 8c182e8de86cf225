#pragma once

#include <string>
#include <string_view>

#include "model/python.h"

// How the name of a PyTorch module's frame begins.
constexpr std::string_view kModuleFrame = "nn.Module: ";

// Where in a model something is, as far as its name says.
namespace opscope {

struct ModelScope {
  Phase phase = Phase::kOther;
  std::string path;  // Of its layer; empty if it names none.
  std::string type;  // Empty for a label of the program's.
};

// Of an op of PyTorch's, or a module's frame or a label, that encloses other ops.
ModelScope scope_of_range(std::string_view name, bool is_label);

// Of an op of TensorFlow's or JAX's, whose name is its path. It has no type.
ModelScope scope_of_op(std::string_view name);
// What the last part of such a path says: "Dense" for "Net/Dense_2".
std::string_view type_of_scope(std::string_view path);

// Whether the function is a framework's or a training library's, whose overhead every step has.
bool is_framework_function(std::string_view callee);
// Of the innermost frame of a traced stack.
PythonCause cause_in_frame(std::string_view frame);

}  // namespace opscope
