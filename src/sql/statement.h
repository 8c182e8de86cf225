#pragma once

#include <string>

#include "sql/run_data.h"
#include "sql/sql.h"

namespace opscope::sql {

// Runs one statement on a connection of its own, which can read `data` and nothing else.
Result execute(const std::string& query, RunData& data, const SqlLimits& limits);

}  // namespace opscope::sql
