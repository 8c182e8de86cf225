#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "features/placement/variable_facts.h"

namespace opscope {

struct Route {
  std::string tensor;  // Or the op that copied it; empty when neither is known.
  Site from;
  Site to;

  auto operator<=>(const Route&) const = default;
};

// The tensors that crossed between devices: each copy that a GPU recorded, and each edge of a
// recorded graph whose ends are on different devices.
struct Transfers {
  static constexpr bool kNeedsMemory = true;

  struct Totals {
    std::int64_t count = 0;
    std::optional<std::int64_t> bytes;
    std::optional<WideDuration> time;
    std::string fallback;  // The op at either end that fell back to the CPU.

    Totals& operator+=(const Totals& other);
  };

  std::map<Route, Totals> routes;

  static Transfers of(const Selection& selection);
  void merge(Transfers&& other) { merge_values(routes, std::move(other.routes)); }
};

}  // namespace opscope
