#pragma once

#include <sqlite3.h>

namespace opscope::sql {

// Adds `text REGEXP pattern`, `median(x)` and `percentile(x, p)`.
void add_functions(sqlite3* database);

}  // namespace opscope::sql
