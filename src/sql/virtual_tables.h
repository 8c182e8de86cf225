#pragma once

#include <sqlite3.h>

#include <deque>
#include <exception>

#include "sql/run_data.h"

namespace opscope::sql {

// Offers a RunData's tables to one connection, which must close before this goes.
class VirtualTables {
 public:
  struct Binding {
    RunData& data;
    const TableEntry& entry;
    std::exception_ptr& failure;
  };

  explicit VirtualTables(RunData& data) : data_(data) {}

  void add_to(sqlite3* database);
  // No exception may pass through SQLite, so one that ended the query waits here.
  void rethrow_failure() const;

 private:
  RunData& data_;
  std::deque<Binding> bindings_;
  std::exception_ptr failure_;
};

}  // namespace opscope::sql
