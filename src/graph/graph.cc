#include "graph/graph.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"

namespace opscope::graph {
namespace {

struct DataTypeFacts {
  std::string_view name;
  int bytes = 0;
};

DataTypeFacts facts_of_type(DataType type) {
  // In the order of TensorFlow's types.proto.
  constexpr std::array<DataTypeFacts, 26> kTypes{{
      {"", 0},
      {"float32", 4},
      {"float64", 8},
      {"int32", 4},
      {"uint8", 1},
      {"int16", 2},
      {"int8", 1},
      {"string", 0},
      {"complex64", 8},
      {"int64", 8},
      {"bool", 1},
      {"qint8", 1},
      {"quint8", 1},
      {"qint32", 4},
      {"bfloat16", 2},
      {"qint16", 2},
      {"quint16", 2},
      {"uint16", 2},
      {"complex128", 16},
      {"float16", 2},
      {"resource", 0},
      {"variant", 0},
      {"uint32", 4},
      {"uint64", 8},
      {"float8_e5m2", 1},
      {"float8_e4m3fn", 1},
  }};
  const auto number = static_cast<size_t>(type);
  return number < kTypes.size() ? kTypes[number] : DataTypeFacts();
}

}  // namespace

std::string_view name_of(DataType type) { return facts_of_type(type).name; }
int bytes_of(DataType type) { return facts_of_type(type).bytes; }

bool contradict(const Shape& first, const Shape& second) {
  const auto agree = [](std::int64_t one, std::int64_t other) {
    return one < 0 || other < 0 || one == other;
  };
  return first && second && !std::ranges::equal(*first, *second, agree);
}

std::int64_t TensorType::dim(std::int64_t axis) const {
  if (!shape || axis < -rank() || axis >= rank()) return kUnknownNumber;
  return (*shape)[static_cast<size_t>(axis < 0 ? axis + rank() : axis)];
}

std::optional<std::int64_t> TensorType::elements() const {
  if (!shape) return std::nullopt;
  std::int64_t count = 1;
  for (const std::int64_t size : *shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) return std::nullopt;
  }
  return count;
}

std::optional<std::int64_t> TensorType::bytes() const {
  // No device holds more, and sums of these cannot overflow.
  constexpr std::int64_t kMostElements = std::int64_t{1} << 38;
  const std::optional<std::int64_t> count = elements();
  if (!count || *count > kMostElements || bytes_of(dtype) == 0) return std::nullopt;
  return *count * bytes_of(dtype);
}

std::string TensorType::shape_text() const {
  if (!shape) return "";
  std::vector<std::string> sizes;
  for (const std::int64_t size : *shape) sizes.push_back(size < 0 ? "?" : std::to_string(size));
  return "[" + join(sizes, ",") + "]";
}

const Attribute& Operation::attribute(std::string_view key) const {
  static const Attribute kMissing;
  const auto found = attributes.find(key);
  return found == attributes.end() ? kMissing : found->second;
}

std::int64_t Operation::number(std::string_view key, std::int64_t fallback) const {
  const Numbers& numbers = attribute(key).numbers;
  return numbers.empty() ? fallback : numbers.front();
}

DataType Operation::data_type(std::string_view key, DataType fallback, size_t index) const {
  const std::vector<DataType>& types = attribute(key).types;
  return index < types.size() ? types[index] : fallback;
}

std::vector<bool> find_constants(const Graph& graph) {
  std::vector<bool> is_constant(graph.nodes.size());
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    const auto is_fixed = [&](Port input) { return is_constant[input.node]; };
    is_constant[id] = node.type == "Const" ||
                      (!node.inputs.empty() && std::ranges::all_of(node.inputs, is_fixed) &&
                       !contains_any(node.type, {"Random", "Normal", "Placeholder", "PyFunc"}));
  }
  return is_constant;
}

}  // namespace opscope::graph
