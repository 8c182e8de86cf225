#pragma once

#include <string>

#include "analysis/analysis.h"
#include "analysis/memory/heaps.h"

namespace opscope {

Analysis memory_analysis();

// "GPU_0_bfc", or "GPU:0 of rank 3" in a run of several hosts or ranks.
std::string describe_allocator(const AllocatorKey& key, const Inventory& inventory);

}  // namespace opscope
