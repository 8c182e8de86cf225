#include "derive/selection/options.h"

#include <algorithm>

#include "base/text/text.h"

namespace opscope {

void OptionSpec::check(std::string_view text) const {
  if (check_text) {
    check_text(text);
  } else if (!choices.empty() && std::ranges::count(choices, text) == 0) {
    throw Error("--{} takes one of {}, not \"{}\".", name, join(choices, ", "), text);
  }
}

Options checked_options(const std::vector<OptionSpec>& specs, const Options& given) {
  Options options;
  for (const OptionSpec& spec : specs) {
    const std::string text = value_of(given, spec.name);
    if (text.empty()) continue;
    spec.check(text);
    options[spec.name] = text;
  }
  return options;
}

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
