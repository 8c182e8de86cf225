#pragma once

#include <vector>

#include "analysis/request.h"
#include "base/json_writer.h"
#include "read/runs/run.h"
#include "result/result.h"
#include "server/catalog.h"

// web/src/data/types.ts describes the same shapes.
namespace opscope::server {

// The registry: each analysis with its options and tables, and the filters.
void write_analyses(JsonWriter& json);

// A result with all that a page needs to lay it out. Rows are arrays.
void write_page_result(const Result& result, JsonWriter& json);

Table runs_table(const std::vector<Run>& runs);
Table graphs_table(const std::vector<ServedGraph>& graphs);

// As the registry describes each option.
void write_options(const std::vector<OptionSpec>& specs, JsonWriter& json);

}  // namespace opscope::server
