#pragma once

#include <vector>

#include "result/result.h"
#include "tune/tuner.h"
#include "tune/workload.h"

namespace opscope::tune {

const std::vector<TableSchema>& tune_schemas();

// In the order of the schemas.
std::vector<Table> make_tables(const std::vector<Layer>& layers, const Tuning& tuning);

}  // namespace opscope::tune
