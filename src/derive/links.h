#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "profile/profile.h"

namespace opscope {

// The links among `links` that belong to `event`.
std::span<const Link> links_of(const std::vector<Link>& links, EventIndex event);

// Finds the host event behind an effect's link.
class Causes {
 public:
  // Empty for a profile with no device events, which has nothing to trace back.
  explicit Causes(const Profile& profile);

  // Where ids are reused, the last cause to have started by `time`.
  EventRef find(const Link& effect, Duration time) const;

 private:
  struct Cause {
    std::uint64_t id;
    std::uint32_t space;
    Duration start;
    EventRef event;

    auto key() const { return std::tuple(space, id, start); }
  };

  std::vector<Cause> causes_;
};

}  // namespace opscope
