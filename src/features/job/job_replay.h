#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "features/job/matching.h"

namespace opscope {

// What changes between the ranks. What changes within one is in its skeleton.
struct JobChange {
  double transfer_scale = 1;
  std::set<std::uint32_t> like_their_peers;  // Members that nobody has to wait for.
  bool is_balanced = false;  // Every member of a group takes their mean time to arrive.
};

// By file and step, as in JobFacts: its length when the whole job is played again. A collective
// ends for its group once the last member has arrived and the transfer is done.
std::vector<std::vector<Duration>> replay_job(const Matching& matching, const Skeletons& skeletons,
                                              const JobChange& change);

// One member's part of the chain of work that the job's steps had to wait for.
struct PathShare {
  WideDuration working{};
  WideDuration transfer{};  // Of the collectives that it joined last.
};

// By member, over the selected steps. It goes back from each step's end, and at each collective
// crosses to the member that came last.
std::map<std::uint32_t, PathShare> critical_members(const Matching& matching,
                                                    const Skeletons& recorded);

}  // namespace opscope
