#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

// One input or output of an op. What is no tensor has no dimensions.
struct TensorType {
  std::string dtype;
  std::vector<std::int64_t> dimensions;

  std::size_t rank() const { return dimensions.size(); }
  double elements() const;
};
using TensorTypes = std::vector<TensorType>;

// Each gives nothing for text of another form.
TensorTypes parse_tensorflow_types(std::string_view text);  // (float[2,3];int32[])
TensorTypes parse_onnx_types(std::string_view json);        // [{"float":[2,3]}]
TensorTypes parse_pytorch_types(std::string_view dimensions_json, std::string_view dtypes_json);

// The strings of a JSON array.
std::vector<std::string> parse_strings(std::string_view json);
// Of "[2, 3]" or "[]". Nothing unless all are plausible sizes.
std::optional<std::vector<std::int64_t>> dimensions_in(std::string_view shape);

// "float[2,3];float[3]", without what has no dimensions.
std::string describe_types(const TensorTypes& types);

}  // namespace opscope
