#include "import/names/tensor_types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text/text.h"
#include "import/json_parser.h"
#include "model/details.h"

namespace opscope {
namespace {

template <class Visit>
void for_each_item(std::string_view json, Visit visit) {
  if (json.empty()) return;
  JsonParser parser;
  simdjson::dom::array items;
  if (parser.parse(json).get(items) != simdjson::SUCCESS) return;
  for (const simdjson::dom::element item : items) visit(item);
}

TensorType type_of(std::string_view dtype, std::string_view shape) {
  return {std::string(dtype), dimensions_in(shape).value_or(std::vector<std::int64_t>())};
}

}  // namespace

double TensorType::elements() const {
  double count = 1;
  for (const std::int64_t size : dimensions) count *= static_cast<double>(size);
  return count;
}

std::optional<std::vector<std::int64_t>> dimensions_in(std::string_view shape) {
  if (!shape.starts_with('[') || !shape.ends_with(']')) return std::nullopt;
  std::vector<std::int64_t> sizes;
  for (const std::string_view part : split(shape.substr(1, shape.size() - 2), ",")) {
    const std::int64_t size = parse_number<std::int64_t>(trim(part)).value_or(-1);
    if (size < 0 || size >= kMostBytes) return std::nullopt;
    sizes.push_back(size);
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
    types.push_back(type_of(dtype, tensor.substr(dtype.size())));
  }
  return types;
}

TensorTypes parse_onnx_types(std::string_view json) {
  TensorTypes types;
  for_each_item(json, [&](simdjson::dom::element item) {
    simdjson::dom::object tensor;
    if (item.get(tensor) != simdjson::SUCCESS) return;
    for (const auto [dtype, sizes] : tensor) {
      types.push_back(type_of(dtype, simdjson::minify(sizes)));
    }
  });
  return types;
}

TensorTypes parse_pytorch_types(std::string_view dimensions_json, std::string_view dtypes_json) {
  const std::vector<std::string> dtypes = parse_strings(dtypes_json);
  TensorTypes types;
  for_each_item(dimensions_json, [&](simdjson::dom::element sizes) {
    const size_t index = types.size();
    types.push_back(type_of(index < dtypes.size() ? after_last(dtypes[index], "::") : "",
                            simdjson::minify(sizes)));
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
