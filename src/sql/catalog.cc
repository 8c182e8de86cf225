#include "sql/catalog.h"

#include <algorithm>
#include <set>

#include "base/text/text.h"
#include "session/registry.h"
#include "sql/event_tables.h"
#include "sql/model_tables.h"

namespace opscope::sql {
namespace {

using enum TableEntry::Source;

TableSchema table_list_schema() {
  return {"schema_tables",
          "The tables that a query can use",
          {{"name", Unit::kText, "The table"},
           {"command", Unit::kText, "The command that it comes from, if any"},
           {"summary", Unit::kText, "What it holds"}}};
}

TableSchema column_list_schema() {
  return {"schema_columns",
          "Their columns",
          {{"table_name", Unit::kText, "The table"},
           {"name", Unit::kText, "The column"},
           {"type", Unit::kText, "INTEGER, REAL or TEXT; null if it varies"},
           {"is_option", Unit::kFlag, "Whether it is a hidden column that sets an option"},
           {"meaning", Unit::kText, "What it holds"}}};
}

TableSchema findings_schema() {
  return {"findings",
          "The findings of report, the most important first",
          {{"id", Unit::kText, "Its kind, such as input-bound"},
           {"severity", Unit::kText, "high, medium or low"},
           {"subject", Unit::kText, "What it is about"},
           {"title", Unit::kText, "The finding in words"},
           {"fix", Unit::kText, "What to do"},
           {"cost_us", Unit::kMicroseconds, "The time that the fix could save"},
           {"cost_per", Unit::kText, "step or run"},
           {"cost_share", Unit::kShare, "That saving as a share of the recorded time"},
           {"cost_bytes", Unit::kBytes, "The memory that it could save"},
           {"estimated", Unit::kFlag, "Whether the cost is an estimate"}}};
}

std::vector<OptionSpec> options_for_sql(const Analysis& analysis) {
  std::vector<OptionSpec> options = analysis.options;
  if (analysis.uses_match) {
    options.push_back(*std::ranges::find(filter_specs(), "match", &OptionSpec::name));
  }
  return options;
}

}  // namespace

std::vector<TableEntry> make_catalog(const std::vector<Analysis>& all) {
  std::vector<TableEntry> entries{
      {events_schema(), kEvents},         {arguments_schema(), kArguments},
      {tracks_schema(), kTracks},         {allocations_schema(), kAllocations},
      {counters_schema(), kCounters},     {table_list_schema(), kTableList},
      {column_list_schema(), kColumnList}};
  // A report repeats the others' tables, at the price of all their advice, so it comes last.
  std::vector<const Analysis*> ordered;
  ordered.reserve(all.size());
  for (const Analysis& analysis : all) ordered.push_back(&analysis);
  const auto reports = std::ranges::stable_partition(
      ordered, [](const Analysis* analysis) { return analysis->name != "report"; });
  if (!reports.empty()) entries.push_back({findings_schema(), kFindings, reports.front()});

  std::set<std::string> taken;
  for (const TableEntry& entry : entries) taken.insert(entry.schema.name);
  std::vector<TableEntry> qualified;
  for (const Analysis* analysis : ordered) {
    for (const TableSchema& schema : analysis->tables) {
      TableEntry entry{schema, kAnalysis, analysis, schema.name, options_for_sql(*analysis)};
      if (taken.insert(schema.name).second) {
        entries.push_back(entry);
        entry.is_listed = false;
      }
      entry.schema.name = analysis->name + "_" + schema.name;
      qualified.push_back(std::move(entry));
    }
  }
  for (TableEntry& entry : qualified) {
    if (taken.insert(entry.schema.name).second) entries.push_back(std::move(entry));
  }
  return entries;
}

const std::vector<TableEntry>& catalog() {
  static const std::vector<TableEntry> kCatalog = make_catalog(analyses());
  return kCatalog;
}

std::string column_of(const OptionSpec& option) { return "_" + replace_all(option.name, "-", "_"); }

std::string_view type_of(Unit unit) {
  if (unit == Unit::kText) return "TEXT";
  if (unit == Unit::kVaries) return "";
  const bool is_real = unit == Unit::kNumber || unit == Unit::kMicroseconds || unit == Unit::kShare;
  return is_real ? "REAL" : "INTEGER";
}

Table table_list(const std::vector<TableEntry>& entries) {
  Table table{table_list_schema()};
  for (const TableEntry& entry : entries) {
    if (!entry.is_listed) continue;
    table.rows.push_back({entry.schema.name,
                          entry.analysis != nullptr ? entry.analysis->name : Cell(),
                          entry.schema.summary});
  }
  return table;
}

Table column_list(const std::vector<TableEntry>& entries) {
  Table table{column_list_schema()};
  for (const TableEntry& entry : entries) {
    if (!entry.is_listed) continue;
    const std::string& name = entry.schema.name;
    for (const Column& column : entry.schema.columns) {
      table.rows.push_back(
          {name, column.name, text_or_null(type_of(column.unit)), false, column.meaning});
    }
    for (const OptionSpec& option : entry.options) {
      table.rows.push_back({name, column_of(option), Cell(), true, option.help});
    }
  }
  return table;
}

Table findings_table(const std::vector<Finding>& findings) {
  Table table{findings_schema()};
  for (const Finding& finding : findings) {
    const Cell per = finding.cost_per == Finding::Per::kStep ? "step" : "run";
    table.rows.push_back({finding.id, name_of(finding.severity), text_or_null(finding.subject),
                          finding.title, finding.fix, finding.cost, finding.cost ? per : Cell(),
                          finding.cost_share, finding.cost_bytes, finding.estimated});
  }
  return table;
}

}  // namespace opscope::sql
