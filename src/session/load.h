#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "derive/selection/request.h"
#include "import/read.h"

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
struct Participants {
  std::set<std::string> hosts;
  std::set<std::int64_t> ranks;

  void add(const std::string& host, std::optional<std::int64_t> rank);
  void add(const Profile& profile);
  [[noreturn]] void fail_as_unmatched() const;
};

// The rest is `for_each_profile` in pieces, for reading on several machines.

// The numbers of one host's or rank's files, in step order.
using FileSequence = std::vector<std::uint32_t>;

struct FileOutcome {
  std::uint32_t number = 0;
  bool visited = false;
  std::string error;
  std::vector<Warning> warnings;
};

struct SequenceOutcome {
  std::vector<FileOutcome> files;
  Participants participants;
};

SequenceOutcome read_sequence(const FileSequence& files, const Filter& filter,
                              const std::function<Profile(std::uint32_t number)>& read,
                              const std::function<void(Profile)>& visit);

// What is to be read of a run, and what came of it.
class RunReading {
 public:
  RunReading(const Run& run, const Filter& filter);

  const std::vector<FileSequence>& sequences() const { return sequences_; }
  void add(SequenceOutcome outcome);  // From any thread.
  std::vector<Warning> conclude() const;

 private:
  std::vector<FileSequence> sequences_;
  std::mutex mutex_;
  std::map<std::uint32_t, FileOutcome> outcomes_;
  Participants participants_;
};

}  // namespace opscope
