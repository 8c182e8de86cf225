#pragma once

#include <map>
#include <string>

#include "features/facts.h"

namespace opscope {

struct FallbackFacts {
  static constexpr bool kNeedsMemory = true;

  struct Totals {
    std::int64_t count = 0;
    WideDuration self{};
    Place longest;

    Totals& operator+=(const Totals& other);
  };

  std::map<std::pair<std::string, std::string>, Totals> ops;  // By name and type.
  // Within the steps, while a GPU had no work and nothing more specific was to blame.
  WideDuration exposed{};

  static FallbackFacts of(const Selection& selection);
  void merge(FallbackFacts&& other);
};

}  // namespace opscope
