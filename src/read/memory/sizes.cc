#include "read/memory/sizes.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "profile/details.h"

namespace opscope {
namespace {

std::optional<std::int64_t> element_bytes(std::string_view dtype) {
  if (dtype == "complex128") return 16;
  if (equals_any(dtype, {"double", "int64", "uint64", "complex64"})) return 8;
  if (equals_any(dtype, {"float", "int32", "uint32", "qint32"})) return 4;
  if (dtype == "half" || dtype.ends_with("16")) return 2;
  if (dtype == "bool" || dtype.ends_with("int8") || dtype.starts_with("float8")) return 1;
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parse_size(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = parse_number<double>(text.substr(0, digits));
  if (!number) return std::nullopt;
  const std::string_view unit = trim(text.substr(digits));
  const size_t power = unit.empty() ? 0 : std::string_view("KMGTPE").find(unit.front()) + 1;
  const double bytes = std::ldexp(*number, static_cast<int>(10 * power));
  if (bytes >= static_cast<double>(kMostBytes)) return std::nullopt;
  return std::llround(bytes);
}

std::optional<std::vector<std::int64_t>> dimensions_in(std::string_view shape) {
  if (shape.size() < 2) return std::nullopt;
  std::vector<std::int64_t> dimensions;
  if (shape == "[]") return dimensions;
  for (const std::string_view text : split(shape.substr(1, shape.size() - 2), ",")) {
    const std::int64_t size = parse_number<std::int64_t>(trim(text)).value_or(-1);
    if (size < 0 || size >= kMostBytes) return std::nullopt;
    dimensions.push_back(size);
  }
  return dimensions;
}

std::optional<std::int64_t> tensor_bytes(std::string_view dtype, std::string_view shape) {
  const std::optional<std::int64_t> each = element_bytes(dtype);
  const auto dimensions = dimensions_in(shape);
  if (!each || !dimensions) return std::nullopt;
  Int128 bytes = *each;
  for (const std::int64_t size : *dimensions) bytes = std::min<Int128>(bytes * size, kMostBytes);
  return bytes < kMostBytes ? std::optional(static_cast<std::int64_t>(bytes)) : std::nullopt;
}

}  // namespace opscope
