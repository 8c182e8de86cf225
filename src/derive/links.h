#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/hash_map.h"
#include "model/profile.h"

namespace opscope {

// The links among `links` that belong to `event`.
std::span<const Link> links_of(const std::vector<Link>& links, EventIndex event);

// The host events that carry links. Empty for a profile with no device events, which has nothing to
// trace back.
class Causes {
 public:
  explicit Causes(const Profile& profile);

 private:
  friend class CauseFinder;

  struct Cause {
    std::uint64_t id;
    Duration start;
    EventRef event;
  };

  HashMap<std::uint32_t, std::vector<Cause>> by_space_;  // By id, then by start.
};

// Finds the host events behind one track's effects, which come nearly in the order of their causes.
class CauseFinder {
 public:
  explicit CauseFinder(const Causes& causes) : causes_(causes) {}

  // Where ids are reused, the last cause to have started by `time`.
  EventRef find(const Link& effect, Duration time);

 private:
  const Causes& causes_;
  std::array<std::size_t, Link::kContext + 1> last_found_{};  // By space.
};

}  // namespace opscope
