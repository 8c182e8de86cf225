#pragma once

#include <string>

#include "features/placement/variable_facts.h"

namespace opscope {

// Why a cut variable's shards have their size, and why they take more. Empty if there is no why.
std::string explain_shards(const std::string& name, const ShardedVariable& variable);

}  // namespace opscope
