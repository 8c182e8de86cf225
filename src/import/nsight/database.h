#pragma once

#include <sqlite3.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/io/bytes.h"

namespace opscope::nsight {

// For a file that yields more than it has room for.
[[noreturn]] void fail_as_overlapping();

// One table's rows. Exports of different versions have different columns, and leave out a table
// that would be empty, so what is absent reads as null, or as no rows.
class Rows {
 public:
  Rows(sqlite3* database, const std::string& query);

  // Throws if the file is damaged.
  bool next();

  int column(std::string_view name) const;  // -1 if there is none.
  std::optional<std::int64_t> integer(int column) const;
  std::int64_t number(int column) const { return integer(column).value_or(0); }
  std::string_view text(int column) const;

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

// A SQLite file in memory, of which nothing but stored rows is ever evaluated.
class Database {
 public:
  explicit Database(Bytes file);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database() = default;

  size_t bytes() const { return file_.size(); }

  Rows rows(std::string_view table, std::string_view columns = "*",
            std::string_view clause = "") const;

 private:
  struct Close {
    void operator()(sqlite3* database) const { sqlite3_close(database); }
  };

  Bytes file_;
  std::int64_t checks_left_ = 0;
  std::unique_ptr<sqlite3, Close> database_;
};

}  // namespace opscope::nsight
