#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "features/inventory.h"
#include "features/memory/memory_facts.h"

// What the memory findings say in common.
namespace opscope {

// "3 × conv1/Relu [32,64] (1.50 GiB), ..." for the largest few.
std::string list_largest(const std::vector<Holding>& all);

// "activations 20.0 GiB, weights 3.00 GiB", and the largest lines. Without roles, the largest
// blocks.
std::string list_contents(const std::vector<Holding>& holdings);

// "14.0 MiB", or "14.0 MiB or more".
std::string describe_peak_size(const AllocatorFacts& facts);

struct SavingText {
  std::string_view id;
  std::string advice;
  std::string code;
};

// Fixes, in the framework's own terms.
SavingText describe(const Saving& saving, const Inventory& inventory);
std::string how_to_use_less(const MemoryFacts& facts, const AllocatorKey& allocator,
                            const Inventory& inventory);
std::string how_to_defragment(Framework framework, const AllocatorKey& allocator,
                              bool is_expandable = false);

// The first that was fatal; null when none was.
const Failure* first_fatal(const MemoryFacts& facts);

}  // namespace opscope
