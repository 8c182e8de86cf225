#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/hash_map.h"
#include "sql/cursor.h"

namespace opscope::sql {

// Any table whose rows are numbered from 0, read in place. It lasts for one query.
class Rows {
 public:
  using Reader = std::function<Value(std::size_t row, std::size_t column)>;

  Rows(const TableSchema& schema, std::size_t count, Reader read);
  // Refers to the table.
  explicit Rows(const Table& table);

  static Plan plan(std::size_t columns, std::span<const Constraint> constraints);
  std::unique_ptr<Cursor> open();

 private:
  class RowCursor;
  using Index = HashMap<std::uint64_t, std::vector<std::size_t>>;  // By a hash of the value.

  // The rows that may pass, or null for all of them.
  const std::vector<std::size_t>* candidates(std::span<const Constraint> constraints);
  const Index& index_of(std::size_t column);

  std::vector<Unit> units_;
  std::size_t count_;
  Reader read_;
  std::size_t scans_ = 0;
  std::map<std::size_t, Index> indexes_;
};

}  // namespace opscope::sql
