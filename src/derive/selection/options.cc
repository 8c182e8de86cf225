#include "derive/selection/options.h"

#include "base/text/text.h"

namespace opscope {

std::string value_of(const Options& given, std::string_view name) {
  const auto found = given.find(name);
  return found == given.end() ? "" : found->second;
}

std::vector<std::string> items_in(std::string_view list) {
  std::vector<std::string> items;
  for (const std::string_view item : split(list, ",")) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

}  // namespace opscope
