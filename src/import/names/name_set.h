#pragma once

#include <algorithm>

#include "base/text/text.h"

namespace opscope {

// A class of names, as one row of a table. A name is in it if any of the four lists takes it.
// GCC 12.2 cannot make one `constexpr`.
struct NameSet {
  Words exact;
  Words prefixes;
  Words suffixes;
  Words parts;

  bool has(std::string_view name) const {
    const auto ends_it = [&](std::string_view suffix) { return name.ends_with(suffix); };
    return equals_any(name, exact) || starts_with_any(name, prefixes) ||
           std::ranges::any_of(suffixes, ends_it) || contains_any(name, parts);
  }
};

}  // namespace opscope
