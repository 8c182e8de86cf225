#pragma once

#include <vector>

#include "app/server/catalog.h"
#include "base/text/json_writer.h"
#include "derive/selection/request.h"
#include "import/runs/run.h"
#include "result/result.h"
#include "session/loaded_run.h"

// web/src/data/types.ts describes the same shapes.
namespace opscope::server {

// The registry: each analysis with its options and tables, and the filters.
void write_analyses(JsonWriter& json);

// A result with all that a page needs to lay it out. Rows are arrays.
// `by` is the value of that option, if one was given.
void write_page_result(const Result& result, std::string_view by, JsonWriter& json);

// A lasting name for each file, what the filters can choose, and the pages with nothing to show.
void write_run_outline(const LoadedRun& run, bool with_choices, JsonWriter& json);

Table runs_table(const std::vector<Run>& runs);
Table graphs_table(const std::vector<ServedGraph>& graphs);

// As the registry describes each option.
void write_options(const std::vector<OptionSpec>& specs, JsonWriter& json);

}  // namespace opscope::server
