#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <tuple>

#include "profile/track.h"

namespace opscope {

// Counts the executions of ops that show only as their kernels. On a stream, one starts after
// another op's kernel, or when its first kernel comes again. Its side streams count no further.
class KernelSequences {
 public:
  // Track by track, in start order.
  void add(TrackId track, std::uint32_t device, OpId op, LabelId kernel) {
    if (track == track_ && op == op_ && kernel != first_kernel_) return;
    std::tie(track_, op_, first_kernel_) = std::tuple(track, op, kernel);
    ++counts_[{op, device}][track];
  }

  // Calls `visit(op, executions)` for each op on each device.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [key, by_track] : counts_) {
      visit(key.first, std::ranges::max(by_track | std::views::values));
    }
  }

 private:
  TrackId track_ = kNone;
  OpId op_ = kNone;
  LabelId first_kernel_ = kNone;
  std::map<std::pair<OpId, std::uint32_t>, std::map<TrackId, std::int64_t>> counts_;
};

}  // namespace opscope
