#pragma once

#include <cstdint>
#include <string>

#include "import/names/fields.h"
#include "model/details.h"

// What the fields of a MemoryAllocation or a MemoryDeallocation mean, in an XSpace or in its JSON.
namespace opscope {

// An allocator's name, an op or a shape, mended; empty if it is missing.
std::string allocation_text(std::string text, Field field);

// A TPU's allocator has a number and no name.
std::string numbered_allocator(std::uint64_t ordinal);

// Ignores a field that is no size, and a size that cannot be true.
void set_allocation_size(Field field, std::int64_t bytes, Allocation& allocation);

// Once all its fields are set.
void finish_allocation(std::string_view event_name, Allocation& allocation);

}  // namespace opscope
