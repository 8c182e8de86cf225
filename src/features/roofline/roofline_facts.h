#pragma once

#include <map>

#include "features/facts.h"
#include "features/ops/op_facts.h"

namespace opscope {

// The matmuls and convolutions, and any op that the profile gives a FLOP count for.
struct RooflineFacts {
  struct Key {
    Side side = Side::kHost;
    std::string name;
    std::string shapes;
    // Of one execution. Zero is unknown.
    double flops = 0;
    double bytes = 0;
    std::optional<double> peak_flops;
    std::optional<double> peak_bytes_per_second;

    auto operator<=>(const Key&) const = default;
  };

  std::map<Key, OpTotals> ops;

  static RooflineFacts of(const Selection& selection);
  void merge(RooflineFacts&& other) { merge_values(ops, std::move(other.ops)); }
};

}  // namespace opscope
