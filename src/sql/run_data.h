#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "import/read.h"
#include "sql/catalog.h"
#include "sql/model.h"
#include "sql/rows.h"

namespace opscope::sql {

// Where a query's data comes from: a run in memory, or its files.
struct RunAccess {
  // Called at most once, with the least that the profiles must hold.
  std::function<std::span<const Profile>(const ReadOptions& least, std::vector<Warning>& warnings)>
      profiles;
  std::function<Result(const Analysis&, const Request&)> analyse;
};

// The tables of one query, each worked out when it is first read.
class RunData {
 public:
  // Refers to `entries`.
  RunData(const std::vector<TableEntry>& entries, RunAccess access, Filter filter);

  const std::vector<TableEntry>& entries() const { return entries_; }
  const std::vector<Warning>& warnings() const { return warnings_; }

  // Told while the query is compiled, so that the run is read once, and no further than needed.
  void expect(const TableEntry& entry, bool reads_arguments);

  static Plan plan(const TableEntry& entry, std::span<const Constraint> constraints);
  // `options` are those of the entry's that the query sets.
  std::unique_ptr<Cursor> open(const TableEntry& entry, const Options& options);

 private:
  const Model& model();
  const Result& result_of(const Analysis& analysis, const Options& options);
  Rows make_rows(const TableEntry& entry, const Options& options);

  const std::vector<TableEntry>& entries_;
  RunAccess access_;
  Request request_;
  bool expects_model_ = false;
  ReadOptions expected_;
  std::vector<Warning> warnings_;
  std::optional<Model> model_;
  std::map<std::pair<const Analysis*, Options>, Result> results_;
  std::list<Table> tables_;
  std::map<std::pair<const TableEntry*, Options>, Rows> rows_;
};

}  // namespace opscope::sql
