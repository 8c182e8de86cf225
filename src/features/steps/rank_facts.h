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

  struct Collective {
    Duration time{};
    Duration exposed{};  // The part of that which nothing else hid.
  };

  // A process group, which is nameless where the file does not say. Its sends and receives stand
  // apart, as they involve only two of its members.
  struct Group {
    std::string name;
    bool is_pairwise = false;

    auto operator<=>(const Group&) const = default;
  };

  struct InStep {
    std::map<Group, std::vector<Collective>> groups;  // Each one's in order.
    Place place;
  };

  // Means over the steps that every member has, and whose collectives can be matched.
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

// The few members that the others mostly wait for, if there are such; the worst first.
std::vector<RankFacts::RankSummary> stragglers_among(std::vector<RankFacts::RankSummary> all);

TableSchema ranks_schema();
Table ranks_table(const RankFacts& facts);

}  // namespace opscope
