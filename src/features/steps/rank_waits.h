#pragma once

#include <cstdint>
#include <vector>

#include "features/job/matching.h"
#include "result/table.h"

namespace opscope {

// Who waits for whom: means over the steps that every member has, and whose collectives match.
struct RankSummary {
  Matching::Member member;
  std::uint32_t id = 0;  // Among the matching's members.
  std::int64_t steps = 0;
  WideDuration step{};
  WideDuration communication{};
  WideDuration exposed{};
  WideDuration waiting{};     // For later members.
  WideDuration holding_up{};  // The others' exposed waiting for this one, on average.
  Place longest_step;
};

struct RankWaits {
  std::vector<RankSummary> members;  // Empty with fewer than two, or no step to compare.
  std::vector<std::int64_t> steps;   // The numbers of those that were compared, in order.

  static RankWaits of(const Matching& matching);

  // The few members that the others mostly wait for, if there are such; the worst first.
  std::vector<RankSummary> stragglers() const;
};

TableSchema ranks_schema();
Table ranks_table(const RankWaits& waits);

}  // namespace opscope
