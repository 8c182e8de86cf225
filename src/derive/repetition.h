#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace opscope {

// Finds a loop in a sequence of names. Returns where each pass starts, then where the last one
// ends; or nothing, when no loop accounts for at least half of the sequence.
// Passes match when they hold the same names in any order, as threads interleave freely.
std::vector<std::size_t> find_repetition(std::span<const std::uint32_t> names);

}  // namespace opscope
