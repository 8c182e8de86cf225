#pragma once

#include <string_view>

#include "features/analysis.h"
#include "features/ops/op_facts.h"

namespace opscope {

TableSchema ops_schema();

// Groups rows if `by` is "type" or "scope". Device rows come first; then the most self time.
Table ops_table(const OpFacts& facts, std::string_view by);

Analysis ops_analysis();

}  // namespace opscope
