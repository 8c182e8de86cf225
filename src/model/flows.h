#pragma once

#include <vector>

#include "model/profile.h"

namespace opscope {

// An arrow that the file itself draws, from one event to another.
struct Flow {
  struct End {
    const Mark* mark = nullptr;
    EventRef event;
  };

  End from;
  End to;
};

// Joins a derived profile's flow marks. One with no partner, or on no event, is in none.
std::vector<Flow> flows_of(const Profile& profile);

}  // namespace opscope
