#pragma once

#include <vector>

#include "features/inventory.h"
#include "features/memory/history.h"
#include "features/memory/memory_facts.h"
#include "result/table.h"

namespace opscope {

std::vector<TableSchema> memory_schemas();

// One table for each schema. `at_time` is null unless an instant was asked for.
std::vector<Table> memory_tables(const MemoryFacts& facts, const MemoryHistory& history,
                                 const MemoryAtTime* at_time, const Inventory& inventory);

TableSchema categories_schema();
Table categories_table(const MemoryFacts& facts);

}  // namespace opscope
