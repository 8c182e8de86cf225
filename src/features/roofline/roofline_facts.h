#pragma once

#include <functional>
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
    KernelKind kind = KernelKind::kOther;

    auto operator<=>(const Key&) const = default;
  };

  std::map<Key, OpTotals> ops;
  WideDuration time_at_peak{};  // What the steps' matrix math would take at the devices' peaks.
  WideDuration device_time{};   // The steps, once for each device.
  WideDuration matrix_time{};   // Of the kernels of matrix math,
  WideDuration counted_time{};  // and of those whose FLOPs are known.

  static RooflineFacts of(const Selection& selection);
  void merge(RooflineFacts&& other);

  std::optional<double> flops_share() const;
};

bool has_arithmetic(const Label& label);

// Visits the events that each key counts: kernels, or ops on the host. Equal keys have one number.
void for_each_rated_event(
    const Selection& selection,
    const std::function<void(EventRef, const RooflineFacts::Key&, std::uint64_t)>& visit);

}  // namespace opscope
