#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "features/analysis.h"

namespace opscope {

struct KernelFacts {
  struct Key {
    std::string name;
    std::string op;
    LaunchShape shape;
    std::optional<bool> tensor_core;
    KernelKind kind = KernelKind::kOther;
    std::optional<bool> in_graph;

    auto operator<=>(const Key&) const = default;
  };

  struct Totals {
    std::int64_t count = 0;
    WideDuration total{};
    Duration shortest = Duration::max();
    Duration longest{};
    // Time that has a known occupancy, and that time weighted by it.
    WideDuration rated{};
    WideDuration occupied{};

    Totals& operator+=(const Totals& other);
    bool operator==(const Totals&) const = default;
  };

  struct CopyTotals {
    std::int64_t count = 0;
    WideDuration total{};
    // Of the copies whose size is known.
    std::int64_t sized = 0;
    Int128 bytes = 0;
    WideDuration sized_total{};

    CopyTotals& operator+=(const CopyTotals& other);
  };

  std::map<Key, Totals> kernels;
  std::map<CopyKind, CopyTotals> copies;

  static KernelFacts of(const Selection& selection);
  void merge(KernelFacts&& other);
};

TableSchema kernels_schema();

// `by` is "launch" (name, op and launch shape) or "name". The most time comes first.
Table kernels_table(const KernelFacts& facts, std::string_view by);

Analysis kernels_analysis();

}  // namespace opscope
