#pragma once

#include <vector>

#include "features/facts.h"
#include "result/table.h"

namespace opscope {

std::vector<TableSchema> placement_schemas();

// One table for each schema, from the VariableFacts, OpSites and Transfers.
std::vector<Table> placement_tables(const Facts& facts);

}  // namespace opscope
