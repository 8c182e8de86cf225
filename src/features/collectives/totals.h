#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "features/job/matching.h"

namespace opscope {

// The selected collectives of one kind, group and data type.
struct CollectiveTotals {
  CollectiveType type;     // With the group's size, wherever that follows from the files.
  bool is_shared = false;  // Several members were seen, so waiting can be told from transfer.
  bool is_whole = false;   // All were.
  std::int64_t count = 0;
  std::optional<double> bytes = 0;
  WideDuration transfer{};
  WideDuration waiting{};  // These two on the mean member.
  WideDuration exposed{};
  WideDuration small_transfer{};  // Of those whose time is mostly latency.
  std::int64_t small_count = 0;
  // The best bus bandwidth of any that is large enough to fill a link, and the time of all those.
  std::optional<double> best_large_rate;
  WideDuration large_transfer{};
  Place longest;
  std::uint32_t file = 0;      // One that has them, as an index in JobFacts.
  bool crosses_hosts = false;  // Or its members' hosts are unknown.

  // In bytes a second, as nccl-tests defines it.
  std::optional<double> bus_bandwidth() const;
};

// The most exposed first.
std::vector<CollectiveTotals> collective_totals(const Matching& matching, bool lacks_ranks);

// Within one group: how often a member came last, and how long each of the others then waited.
struct Lateness {
  std::int64_t collectives = 0;
  std::int64_t times_last = 0;
  WideDuration waiting{};
  WideDuration waited_for{};
};

// By group, and then by member.
std::map<std::string, std::map<std::uint32_t, Lateness>> lateness_by_group(
    const Matching& matching);

// "0 [0, 1, 2, 3]", "0 to 1" for a send, or empty where the file does not say.
std::string name_of_group(const CollectiveType& type);

}  // namespace opscope
