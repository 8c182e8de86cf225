#include "app/cli/sql_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/cli/analysis_command.h"
#include "app/cli/console.h"
#include "base/text/units.h"
#include "result/render.h"
#include "sql/catalog.h"
#include "sql/sql.h"

namespace opscope {
namespace {

// Rows that will not be printed are not kept: `SELECT * FROM events` can have millions.
SqlLimits limits_in(const Options& given) {
  const std::string format = value_of(given, "format");
  const size_t fallback = format == "text" ? kDefaultTextRows : SIZE_MAX;
  const std::optional<size_t> top = kTop.in(given);
  return {.rows = top.value_or(fallback),
          .counts_the_rest = format == "text" || format == "markdown"};
}

Result answer(const Options& given, const SqlLimits& limits) {
  const Filter filter = Filter::of(given);
  const ChosenRun run = choose_run(given.at("path"), value_of(given, "run"), Archives::kAll);
  ProgressBar bar;
  return run_sql(run, given.at("query"), filter, limits, bar.progress());
}

ExitStatus run_query(Options given) {
  const SqlLimits limits = limits_in(given);
  Result result = answer(given, limits);
  // There is one table, so this can only be wrong; and passing it on would drop the note below.
  if (const auto table = given.extract("table")) result.table(table.mapped());
  if (const auto cut = std::ranges::find(result.warnings, "rows-left-out", &Warning::id);
      cut != result.warnings.end()) {
    result.layout.emplace_back(
        Paragraph{fmt::format("… {} left out; --top N shows more", count_of(cut->count, "row")),
                  Paragraph::Style::kQuiet});
    result.warnings.erase(cut);
  }
  print_result(std::move(result), given);
  return ExitStatus::kDone;
}

std::string describe_catalog() {
  std::vector<TableSchema> tables;
  for (const sql::TableEntry& entry : sql::catalog()) {
    if (entry.is_listed) tables.push_back({entry.schema.name, entry.schema.summary});
  }
  return describe_tables(tables) +
         "\n\nA table's columns: SELECT * FROM schema_columns WHERE table_name = 'events'";
}

}  // namespace

Command sql_command() {
  Command command{
      .name = "sql",
      .summary = "Anything else, as a SQLite query",
      .positionals = {path_positional(),
                      {.spec = {"query", "QUERY", "One SELECT statement"}, .required = true}},
      .footer = describe_catalog(),
      .run = run_query};
  for (const std::vector<Flag>& flags :
       {{run_flag(), {kThreads}}, filter_flags(), output_flags()}) {
    command.flags.insert(command.flags.end(), flags.begin(), flags.end());
  }
  return command;
}

}  // namespace opscope
