#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "features/analysis.h"

namespace opscope::sql {

struct TableEntry {
  enum class Source : std::uint8_t {
    kEvents,
    kArguments,
    kTracks,
    kAllocations,
    kCounters,
    kAnalysis,
    kFindings,
    kTableList,
    kColumnList,
  };

  TableSchema schema;  // Under its name in SQL.
  Source source = Source::kAnalysis;
  const Analysis* analysis = nullptr;
  std::string own_name;  // In the analysis's result.
  // Each is a hidden column `_NAME` after the others, and so an argument of the table.
  std::vector<OptionSpec> options;
  bool is_listed = true;  // Not for a second name of a listed table.
};

// The model's tables, then those of `all`, which must outlive the result. Every table of an
// analysis is ANALYSIS_TABLE; it is also TABLE, unless an earlier one has that name.
std::vector<TableEntry> make_catalog(const std::vector<Analysis>& all);

// For the registry.
const std::vector<TableEntry>& catalog();

std::string column_of(const OptionSpec& option);
// "INTEGER", "REAL", "TEXT", or empty for any.
std::string_view type_of(Unit unit);

// The tables `schema_tables` and `schema_columns`.
Table table_list(const std::vector<TableEntry>& entries);
Table column_list(const std::vector<TableEntry>& entries);

Table findings_table(const std::vector<Finding>& findings);

}  // namespace opscope::sql
