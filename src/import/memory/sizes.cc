#include "import/memory/sizes.h"

#include <algorithm>
#include <cmath>

#include "base/text/text.h"
#include "import/names/element_bytes.h"
#include "import/names/tensor_types.h"
#include "model/details.h"

namespace opscope {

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

std::optional<std::int64_t> tensor_bytes(std::string_view dtype, std::string_view shape) {
  Int128 bytes = element_bytes(dtype);
  const auto dimensions = dimensions_in(shape);
  if (bytes == 0 || !dimensions) return std::nullopt;
  for (const std::int64_t size : *dimensions) bytes = std::min<Int128>(bytes * size, kMostBytes);
  return bytes < kMostBytes ? std::optional(static_cast<std::int64_t>(bytes)) : std::nullopt;
}

}  // namespace opscope
