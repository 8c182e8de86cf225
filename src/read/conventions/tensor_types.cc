#include "read/conventions/tensor_types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include "base/text.h"

namespace opscope {
namespace {

template <class Visit>
void for_each_item(std::string_view json, Visit visit) {
  if (json.empty()) return;
  thread_local simdjson::dom::parser parser;
  simdjson::dom::array items;
  if (parser.parse(json.data(), json.size()).get(items) != simdjson::SUCCESS) return;
  for (const simdjson::dom::element item : items) visit(item);
}

}  // namespace

double TensorType::elements() const {
  double count = 1;
  for (const std::int64_t size : dimensions) count *= static_cast<double>(size);
  return count;
}

std::uint8_t TensorType::element_bytes() const {
  const std::string name = to_lower(dtype);
  if (contains_any(name, {"half", "float16"})) return 2;
  if (equals_any(name, {"float", "float32"})) return 4;
  if (equals_any(name, {"double", "float64"})) return 8;
  return contains_any(name, {"float8", "int8"}) ? 1 : 0;
}

std::vector<std::int64_t> parse_sizes(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return {};
  std::vector<std::int64_t> sizes;
  for (const std::string_view part : split(text.substr(1, text.size() - 2), ",")) {
    const std::optional<std::int64_t> size = parse_number<std::int64_t>(trim(part));
    if (!size || *size < 0) return {};
    sizes.push_back(*size);
  }
  return sizes;
}

std::vector<std::string> parse_strings(std::string_view json) {
  std::vector<std::string> strings;
  for_each_item(json, [&](simdjson::dom::element item) {
    strings.emplace_back(item.is_string() ? item.get_string().value_unsafe() : "");
  });
  return strings;
}

TensorTypes parse_tensorflow_types(std::string_view text) {
  TensorTypes types;
  if (!text.starts_with('(') || !text.ends_with(')')) return types;
  for (const std::string_view tensor : split(text.substr(1, text.size() - 2), ";")) {
    const std::string_view dtype = before_first(tensor, "[");
    types.push_back({std::string(dtype), parse_sizes(tensor.substr(dtype.size()))});
  }
  return types;
}

TensorTypes parse_onnx_types(std::string_view json) {
  TensorTypes types;
  for_each_item(json, [&](simdjson::dom::element item) {
    simdjson::dom::object tensor;
    if (item.get(tensor) != simdjson::SUCCESS) return;
    for (const auto [dtype, sizes] : tensor) {
      types.push_back({std::string(dtype), parse_sizes(simdjson::minify(sizes))});
    }
  });
  return types;
}

TensorTypes parse_pytorch_types(std::string_view dimensions_json, std::string_view dtypes_json) {
  const std::vector<std::string> dtypes = parse_strings(dtypes_json);
  TensorTypes types;
  for_each_item(dimensions_json, [&](simdjson::dom::element sizes) {
    const size_t index = types.size();
    types.push_back({index < dtypes.size() ? std::string(after_last(dtypes[index], "::")) : "",
                     parse_sizes(simdjson::minify(sizes))});
  });
  return types;
}

std::string describe_types(const TensorTypes& types) {
  std::string text;
  for (const TensorType& type : types) {
    if (type.rank() == 0) continue;
    text += fmt::format("{}{}[{}]", text.empty() ? "" : ";", type.dtype,
                        fmt::join(type.dimensions, ","));
  }
  return text;
}

}  // namespace opscope
