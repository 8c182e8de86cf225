#include "import/nsight/database.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text/text.h"

namespace opscope::nsight {
namespace {

// Kernels' names reach tens of thousands of characters.
constexpr int kLongestText = 1 << 24;
// Pages that point to each other many times over make a small file yield rows without end. A sound
// export takes less than one of SQLite's instructions for each byte.
constexpr std::int64_t kInstructionsPerByte = 8;
constexpr int kInstructionsPerCheck = 100'000;

[[noreturn]] void fail(sqlite3* database) {
  if (sqlite3_errcode(database) == SQLITE_INTERRUPT) fail_as_overlapping();
  if (sqlite3_errcode(database) == SQLITE_NOMEM) throw std::bad_alloc();
  throw Error("SQLite says: {}.\nThe export may be cut short. Copy or export it again.",
              sqlite3_errmsg(database));
}

// A function could only run for a computed column, and no export has one.
int only_read(void* /*context*/, int action, const char* /*table*/, const char* /*column*/,
              const char* /*database*/, const char* /*view*/) {
  return action == SQLITE_SELECT || action == SQLITE_READ ? SQLITE_OK : SQLITE_DENY;
}

// A viewer may have switched the file to a write-ahead log, which cannot be had in memory.
Bytes without_journal(Bytes file) {
  constexpr size_t kVersions = 18;
  if (file.size() < kVersions + 2 || file.view()[kVersions] != 2) return file;
  return Bytes(std::string(file.view()).replace(kVersions, 2, 2, 1));
}

}  // namespace

void fail_as_overlapping() {
  throw Error("its tables hold more than fits in the file, so it is damaged.\nExport it again.");
}

Rows::Rows(sqlite3* database, const std::string& query) {
  sqlite3_stmt* prepared = nullptr;
  const int status = sqlite3_prepare_v2(database, query.c_str(), -1, &prepared, nullptr);
  statement_.reset(prepared);
  if (status != SQLITE_OK && !contains(sqlite3_errmsg(database), "no such table")) fail(database);
}

bool Rows::next() {
  const int status = statement_ ? sqlite3_step(statement_.get()) : SQLITE_DONE;
  if (status != SQLITE_ROW && status != SQLITE_DONE) fail(sqlite3_db_handle(statement_.get()));
  return status == SQLITE_ROW;
}

int Rows::column(std::string_view name) const {
  for (int i = 0; i < sqlite3_column_count(statement_.get()); ++i) {
    if (name == sqlite3_column_name(statement_.get(), i)) return i;
  }
  return -1;
}

std::optional<std::int64_t> Rows::integer(int column) const {
  if (column < 0 || sqlite3_column_type(statement_.get(), column) != SQLITE_INTEGER)
    return std::nullopt;
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Rows::text(int column) const {
  const unsigned char* start = column < 0 ? nullptr : sqlite3_column_text(statement_.get(), column);
  return start == nullptr ? "" : reinterpret_cast<const char*>(start);
}

Database::Database(Bytes file) : file_(without_journal(std::move(file))) {
  sqlite3* opened = nullptr;
  sqlite3_open_v2(":memory:", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(opened);
  const auto size = static_cast<sqlite3_int64>(file_.size());
  // NOLINTNEXTLINE(*-const-cast): it is opened read-only.
  auto* bytes = reinterpret_cast<unsigned char*>(const_cast<char*>(file_.view().data()));
  if (sqlite3_deserialize(opened, "main", bytes, size, size, SQLITE_DESERIALIZE_READONLY) !=
      SQLITE_OK) {
    fail(opened);
  }
  for (const int feature : {SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
    sqlite3_db_config(opened, feature, 0, nullptr);
  }
  sqlite3_drop_modules(opened, nullptr);
  sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, kLongestText);
  sqlite3_exec(opened, "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY", nullptr, nullptr,
               nullptr);
  checks_left_ = 1 + (size * kInstructionsPerByte / kInstructionsPerCheck);
  const auto is_over = [](void* left) { return int{--*static_cast<std::int64_t*>(left) < 0}; };
  sqlite3_progress_handler(opened, kInstructionsPerCheck, is_over, &checks_left_);
  sqlite3_set_authorizer(opened, only_read, nullptr);
}

Rows Database::rows(std::string_view table, std::string_view columns,
                    std::string_view clause) const {
  return {database_.get(), fmt::format("SELECT {} FROM {} {}", columns, table, clause)};
}

}  // namespace opscope::nsight
