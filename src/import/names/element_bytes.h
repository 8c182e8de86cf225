#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text/text.h"

namespace opscope {

// Of a type in any framework's spelling, such as "half" or "BFloat16". Zero when unknown.
inline std::uint8_t element_bytes(std::string_view dtype) {
  const std::string name = to_lower(dtype);
  if (name == "complex128") return 16;
  if (equals_any(name, {"double", "float64", "int64", "uint64", "complex64", "long int"})) return 8;
  if (equals_any(name, {"float", "float32", "int32", "uint32", "qint32", "int"})) return 4;
  if (contains_any(name, {"half", "float16", "int16"})) return 2;
  return name == "bool" || contains_any(name, {"float8", "int8"}) ? 1 : 0;
}

}  // namespace opscope
