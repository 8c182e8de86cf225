#pragma once

#include <string>

#include "graph/regions.h"

namespace opscope::graph {

struct Workaround {
  std::string reason;   // Why the op ends its region, as a clause.
  std::string instead;  // What to use in its place.
  std::string code;     // That as Python, where one line will do.
};

Workaround workaround_for(const Break& broken);

}  // namespace opscope::graph
