#pragma once

#include <map>
#include <tuple>

#include "base/hash_map.h"
#include "model/profile.h"

namespace opscope {

// Whether the host's run of the op that this work belongs to is in the profile.
inline bool has_recorded_execution(const Profile& profile, const Origin& origin) {
  return origin.execution && profile.label_of(origin.execution).op == origin.op;
}

// Counts the executions of ops that have no event of their own, and show only as their pieces.
//
// - Each instruction of a compiled op runs once an execution, so in each program the op ran
//   as often as the most frequent of them.
// - Of other kernels, an execution starts after another op's kernel, or when its first kernel comes
//   again. Its side streams count no further.
class ImpliedExecutions {
 public:
  // An op's id, or any other number for what is counted together.
  using Key = std::uint32_t;

  explicit ImpliedExecutions(const Profile& profile) : profile_(profile) {}

  void add_instruction(Key key, LabelId label, std::int64_t runs = 1) {
    instructions_[std::uint64_t{key} << 32 | label] += runs;
  }
  // Track by track, in start order.
  void add_work(Key key, EventRef work);

  // Starts afresh.
  std::map<Key, std::int64_t> take();

 private:
  const Profile& profile_;
  HashMap<std::uint64_t, std::int64_t> instructions_;  // By key and label.
  // By key and device, and then by stream.
  std::map<std::pair<Key, std::uint32_t>, std::map<TrackId, std::int64_t>> sequences_;
  std::tuple<TrackId, Key> sequence_{kNone, kNone};
  LabelId first_kernel_ = kNone;
};

}  // namespace opscope
