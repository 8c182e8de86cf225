#include "import/names/allocators.h"

#include <fmt/format.h>

#include "base/text/text.h"

namespace opscope {

bool is_device_allocator(std::string_view name) {
  const std::string lower = to_lower(name);
  return contains_any(lower, {"gpu", "tpu", "cuda"}) && !contains_any(lower, {"host", "cpu"});
}

std::string device_of_allocator(std::string_view name) {
  if (!is_device_allocator(name)) return name.empty() ? "" : "CPU:0";
  constexpr std::string_view kDigits = "0123456789";
  const size_t first = name.find_first_of(kDigits);
  if (first == std::string_view::npos) return "";
  return fmt::format("{}:{}", contains(to_lower(name), "tpu") ? "TPU" : "GPU",
                     name.substr(first, name.find_first_not_of(kDigits, first) - first));
}

}  // namespace opscope
