#pragma once

#include <cstdint>
#include <vector>

#include "base/time.h"

// Sets switches so that the least is paid, exactly, by a minimum cut.
namespace opscope::graph {

using SwitchId = std::uint32_t;

// Two switches are fixed, and the others follow them.
constexpr SwitchId kAlwaysOff = 0;
constexpr SwitchId kAlwaysOn = 1;

// Paid once if any of the first switches is on while any of the second is off.
struct Penalty {
  Int128 cost = 0;
  std::vector<SwitchId> any_on;
  std::vector<SwitchId> any_off;
};

// By switch, the fixed ones included. Of the cheapest settings, the one with the fewest on.
std::vector<bool> cheapest_setting(SwitchId switches, const std::vector<Penalty>& penalties);

}  // namespace opscope::graph
