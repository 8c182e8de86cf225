#pragma once

#include <cstdint>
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
  std::uint8_t element_bytes() const;  // Zero when unknown.
};
using TensorTypes = std::vector<TensorType>;

// Each gives nothing for text of another form.
TensorTypes parse_tensorflow_types(std::string_view text);  // (float[2,3];int32[])
TensorTypes parse_onnx_types(std::string_view json);        // [{"float":[2,3]}]
TensorTypes parse_pytorch_types(std::string_view dimensions_json, std::string_view dtypes_json);

// The strings of a JSON array.
std::vector<std::string> parse_strings(std::string_view json);
// "[2, 3]"; nothing unless all are whole numbers of zero or more.
std::vector<std::int64_t> parse_sizes(std::string_view text);

// "float[2,3];float[3]", without what has no dimensions.
std::string describe_types(const TensorTypes& types);

}  // namespace opscope
