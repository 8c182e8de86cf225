#pragma once

#include <functional>
#include <set>
#include <vector>

#include "analysis/request.h"
#include "read/read.h"

namespace opscope {

// Reads and derives the files that `filter` lets through, and hands each to `visit`, which may be
// called from several threads. A few profiles are in memory at a time, however many there are.
// Returns the warnings in file order. Throws if no file could be read, or none was let through.
std::vector<Warning> for_each_profile(const Run& run, const Filter& filter,
                                      const ReadOptions& options,
                                      const std::function<void(Profile)>& visit);

// The same for those who need them all at once; `profiles` is in file order.
struct LoadedProfiles {
  std::vector<Profile> profiles;
  std::vector<Warning> warnings;
};
LoadedProfiles load_profiles(const Run& run, const Filter& filter, const ReadOptions& options);

// Says which hosts and ranks there are, for a filter that names none of them.
class Participants {
 public:
  void add(const std::string& host, std::optional<std::int64_t> rank);
  void add(const Profile& profile);
  [[noreturn]] void fail_as_unmatched() const;

 private:
  std::set<std::string> hosts_;
  std::set<std::int64_t> ranks_;
};

}  // namespace opscope
