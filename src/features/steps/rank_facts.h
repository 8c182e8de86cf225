#pragma once

#include <map>
#include <vector>

#include "features/inventory.h"

namespace opscope {

// Who waits for whom. A collective ends everywhere at about the same time, so the member on which
// it is shortest came last, and the others waited for the difference. No clocks are compared.
struct RankFacts {
  // A device that takes part in collectives, or a host that has none.
  struct Member {
    Participant participant;
    std::string device;

    auto operator<=>(const Member&) const = default;
  };

  struct InStep {
    std::vector<Duration> collectives;  // In order.
    std::vector<Duration> exposed;      // The part of each that nothing else hid.
    Place place;
  };

  // Means over the steps that every member has, with the same number of collectives.
  struct RankSummary {
    Member member;
    std::int64_t steps = 0;
    WideDuration step{};
    WideDuration communication{};
    WideDuration exposed{};
    WideDuration waiting{};     // For later members.
    WideDuration holding_up{};  // The others' exposed waiting for this one, on average.
    Place longest_step;
  };

  std::map<Member, std::map<std::int64_t, InStep>> members;  // Then by step number.

  static RankFacts of(const Selection& selection);
  void merge(RankFacts&& other);

  // Empty with fewer than two members, or no step to compare.
  std::vector<RankSummary> summaries() const;
};

TableSchema ranks_schema();
Table ranks_table(const RankFacts& facts);

}  // namespace opscope
