#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "features/memory/memory_facts.h"

// What the memory findings say in common.
namespace opscope {

// "3 × conv1/Relu [32,64] (1.50 GiB), ..." for the largest few.
std::string list_largest(const std::vector<Holding>& holdings);

// Fixes, in the framework's own terms.
std::string how_to_use_less(Framework framework, const AllocatorKey& allocator);
std::string how_to_defragment(Framework framework, const AllocatorKey& allocator);

// The first that was fatal; null when none was.
const Failure* first_fatal(const MemoryFacts& facts);

}  // namespace opscope
