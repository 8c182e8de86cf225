#pragma once

#include <string>

#include "features/analysis.h"
#include "features/memory/heaps.h"

namespace opscope {

// The fullest allocator's peak and its roles: as a headline if it `leads`, and else in one
// sentence.
void add_memory_overview(const Context& context, bool leads, Result& result);

Analysis memory_analysis();

// "GPU_0_bfc", or "GPU:0 of rank 3" in a run of several hosts or ranks.
std::string describe_allocator(const AllocatorKey& key, const Inventory& inventory);

Advisor out_of_memory_advisor();
Advisor fragmentation_advisor();
Advisor near_limit_advisor();
Advisor memory_growth_advisor();
Advisor allocator_rounding_advisor();

}  // namespace opscope
