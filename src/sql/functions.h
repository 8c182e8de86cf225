#pragma once

#include <sqlite3.h>

#include <string_view>

namespace opscope::sql {

// A blob's bytes, or any other value as text; empty for a null. Valid until the value changes.
// Throws std::bad_alloc, since SQLite may have to make them first.
std::string_view bytes_in(sqlite3_value* value);

// Adds `text REGEXP pattern`, `median(x)` and `percentile(x, p)`.
void add_functions(sqlite3* database);

}  // namespace opscope::sql
