#include "sql/run_data.h"

#include <algorithm>

#include "session/registry.h"
#include "sql/event_tables.h"
#include "sql/model_tables.h"

namespace opscope::sql {

using enum TableEntry::Source;

RunData::RunData(const std::vector<TableEntry>& entries, RunAccess access, Filter filter)
    : entries_(entries), access_(std::move(access)), request_{std::move(filter)} {}

void RunData::expect(const TableEntry& entry, bool reads_arguments) {
  const TableEntry::Source source = entry.source;
  if (source == kAllocations) expected_.memory = true;
  if (source == kArguments || source == kCounters || (source == kEvents && reads_arguments)) {
    expected_.details = true;
  }
  expects_model_ = expects_model_ || expected_.memory || expected_.details || source == kEvents ||
                   source == kTracks;
}

Plan RunData::plan(const TableEntry& entry, std::span<const Constraint> constraints) {
  if (entry.source == kEvents) return plan_events(constraints);
  if (entry.source == kArguments) return plan_arguments(constraints);
  return Rows::plan(entry.schema.columns.size(), constraints);
}

std::unique_ptr<Cursor> RunData::open(const TableEntry& entry, const Options& options) {
  if (entry.source == kEvents) return open_events(model());
  if (entry.source == kArguments) return open_arguments(model());
  const std::pair key(&entry, options);
  auto found = rows_.find(key);
  if (found == rows_.end()) found = rows_.emplace(key, make_rows(entry, options)).first;
  return found->second.open();
}

const Model& RunData::model() {
  if (!model_) model_.emplace(access_.profiles(expected_, warnings_), request_);
  return *model_;
}

const Result& RunData::result_of(const Analysis& analysis, const Options& options) {
  const std::pair key(&analysis, options);
  if (const auto known = results_.find(key); known != results_.end()) return known->second;
  // Profiles that will be in memory anyway spare the analysis from reading the files again.
  if (expects_model_) model();
  Request request = make_request(analysis, options);
  const std::string match =
      options.contains("match") ? request.filter.match : request_.filter.match;
  request.filter = request_.filter;
  request.filter.match = match;
  const Result& result = results_.emplace(key, access_.analyse(analysis, request)).first->second;
  for (const Warning& warning : result.warnings) {
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
  }
  return result;
}

Rows RunData::make_rows(const TableEntry& entry, const Options& options) {
  const auto keep = [&](Table table) { return Rows(tables_.emplace_back(std::move(table))); };
  switch (entry.source) {
    case kTracks:
      return keep(tracks_table(model()));
    case kAllocations:
      return allocation_rows(model());
    case kCounters:
      return counter_rows(model());
    case kTableList:
      return keep(table_list(entries_));
    case kColumnList:
      return keep(column_list(entries_));
    case kFindings:
      return keep(findings_table(result_of(*entry.analysis, options).findings));
    default:
      break;
  }
  // An analysis may leave out a table that has nothing to hold.
  for (const Table& table : result_of(*entry.analysis, options).tables) {
    if (table.schema.name == entry.own_name) return Rows(table);
  }
  return keep({entry.schema});
}

}  // namespace opscope::sql
