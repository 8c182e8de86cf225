#pragma once

#include <optional>
#include <string_view>

#include "model/label.h"

// How TensorFlow and JAX spell their ops.
namespace opscope {

struct OpName {
  std::string_view name;
  std::string_view type;
};

// Reads "dense/MatMul:MatMul", JAX's "jit(f)/add:" and "Iterator::Root::Map".
std::optional<OpName> parse_op_name(std::string_view text);

// The type that the last part of a scoped name implies: "add" for "jit(f)/add[x=1]".
std::string_view type_from_scope(std::string_view name);

// The innermost op of a stack such as "outer:While#a=1#::inner:MatMul::#edge=x#".
std::optional<OpName> innermost_op(std::string_view annotations);

// What a TensorFlow op of this type does on a host.
Kind kind_of_op(std::string_view type);

}  // namespace opscope
