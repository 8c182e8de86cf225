#include "sql/statement.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "sql/functions.h"
#include "sql/virtual_tables.h"

namespace opscope::sql {
namespace {

using Clock = std::chrono::steady_clock;

// Reading the clock costs about as much as two of SQLite's instructions.
constexpr int kInstructionsPerCheck = 100;
// One call of a function cannot be interrupted, and some take the square of their text's length.
constexpr int kLongestTimedText = 1 << 20;

constexpr std::string_view kReadOnly = "Only queries that read, such as SELECT, can run here.";

using Database = std::unique_ptr<sqlite3, decltype([](sqlite3* open) { sqlite3_close(open); })>;
using Statement =
    std::unique_ptr<sqlite3_stmt, decltype([](sqlite3_stmt* open) { sqlite3_finalize(open); })>;

int authorize(void* /*context*/, int action, const char* first, const char* second,
              const char* /*database*/, const char* /*view*/) {
  const auto allow_if = [](bool allowed) { return allowed ? SQLITE_OK : SQLITE_DENY; };
  switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
      return SQLITE_OK;
    case SQLITE_FUNCTION:
      return allow_if(!equals_any(to_lower(second), {"load_extension", "fts3_tokenizer"}));
    case SQLITE_PRAGMA:
      return allow_if(equals_any(to_lower(first), {"table_info", "table_xinfo"}));
    // SQLite asks this, and writes nothing, when it first meets a virtual table.
    case SQLITE_UPDATE:
      return allow_if(std::string_view(first) == "sqlite_master");
    default:
      return SQLITE_DENY;
  }
}

Database open_database(const SqlLimits& limits) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(":memory:", &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database(opened);
  // A large sort would otherwise spill into a file.
  if (status != SQLITE_OK ||
      sqlite3_exec(opened, "PRAGMA temp_store = MEMORY", nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw Error("SQLite could not start: {}", sqlite3_errmsg(opened));
  }
  std::array<const char*, 3> kept{"json_each", "json_tree", nullptr};
  sqlite3_drop_modules(opened, kept.data());
  sqlite3_limit(opened, SQLITE_LIMIT_ATTACHED, 0);
  if (limits.time) sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, kLongestTimedText);
  // NOLINTBEGIN(*-vararg)
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  // Else a misspelt "column" silently becomes text.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  // NOLINTEND(*-vararg)
  sqlite3_set_authorizer(opened, authorize, nullptr);
  return database;
}

// A statement's current row. Text is valid until the statement's next step.
class CurrentRow {
 public:
  explicit CurrentRow(sqlite3_stmt* statement)
      : statement_(statement),
        values_(static_cast<size_t>(sqlite3_column_count(statement))),
        digits_(values_.size()) {}

  std::span<const Value> read() {
    for (size_t i = 0; i < values_.size(); ++i) values_[i] = value_at(i);
    return values_;
  }

 private:
  Value value_at(size_t column) {
    // One look-up for each cell. It is safe to read because the connection has no mutex.
    sqlite3_value* value = sqlite3_column_value(statement_, static_cast<int>(column));
    const int type = sqlite3_value_type(value);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return static_cast<std::int64_t>(sqlite3_value_int64(value));
    if (type == SQLITE_FLOAT) return sqlite3_value_double(value);
    const std::string_view bytes = bytes_in(value);
    if (type == SQLITE_TEXT) return bytes;
    std::string& digits = digits_[column];
    digits.clear();
    for (const char byte : bytes) digits += fmt::format("{:02X}", static_cast<unsigned char>(byte));
    return digits;
  }

  sqlite3_stmt* statement_;
  std::vector<Value> values_;
  std::vector<std::string> digits_;  // Blobs, in hexadecimal.
};

struct CellMaker {
  Cell operator()(std::monostate /*null*/) const { return {}; }
  Cell operator()(auto value) const { return value; }
};

Unit declared_unit(sqlite3_stmt* statement, int column) {
  const char* const declared = sqlite3_column_decltype(statement, column);
  for (const Unit unit : {Unit::kText, Unit::kId, Unit::kNumber}) {
    if (declared != nullptr && type_of(unit) == declared) return unit;
  }
  return Unit::kVaries;
}

// JSON needs the columns' names to differ.
TableSchema declared_schema(sqlite3_stmt* statement) {
  TableSchema schema{"result", "The query's rows"};
  std::set<std::string> taken;
  for (int i = 0; i < sqlite3_column_count(statement); ++i) {
    const char* const given = sqlite3_column_name(statement, i);
    if (given == nullptr) throw std::bad_alloc();
    std::string name = given;
    for (int copy = 1; !taken.insert(name).second; ++copy) name = fmt::format("{}:{}", given, copy);
    schema.columns.push_back({std::move(name), declared_unit(statement, i)});
  }
  return schema;
}

// Figures stay exact, so columns are only text or not.
void set_units_from_rows(Table& table) {
  for (size_t i = 0; i < table.schema.columns.size(); ++i) {
    const bool has_text =
        std::ranges::any_of(table.rows, [&](const Row& row) { return row[i].text() != nullptr; });
    table.schema.columns[i].unit = has_text ? Unit::kText : Unit::kId;
  }
}

class Execution {
 public:
  Execution(RunData& data, const SqlLimits& limits) : data_(data), limits_(limits), tables_(data) {
    tables_.add_to(database_.get());
    add_functions(database_.get());
    if (!limits.time) return;
    const auto should_stop = [](void* self) {
      return static_cast<int>(static_cast<const Execution*>(self)->is_over());
    };
    sqlite3_progress_handler(database_.get(), kInstructionsPerCheck, should_stop, this);
  }

  Statement compile(const std::string& query) {
    if (contains(query, std::string_view("\0", 1))) throw Error("the query holds a zero byte.");
    const char* rest = query.c_str();
    Statement statement = next_statement(rest);
    if (!statement) throw Error("the query is empty. Try: SELECT * FROM schema_tables");
    if (next_statement(rest)) throw Error("give one statement at a time; WITH can name its parts.");
    if (sqlite3_stmt_readonly(statement.get()) == 0 || sqlite3_column_count(statement.get()) == 0) {
      throw Error("not authorized\n{}", kReadOnly);
    }
    return statement;
  }

  // Returns how many rows it left out, as far as it counted them.
  std::int64_t collect(sqlite3_stmt* statement, std::vector<Row>& rows) {
    size_t bytes = 0;
    std::int64_t left_out = 0;
    CurrentRow current(statement);
    for (bool goes_on = true; goes_on;) {
      const int status = sqlite3_step(statement);
      if (status == SQLITE_DONE) break;
      if (status != SQLITE_ROW) fail();
      if (limits_.sink != nullptr) goes_on = limits_.sink->add(current.read());
      if (left_out == 0 && rows.size() < limits_.rows) {
        Row row;
        row.reserve(static_cast<size_t>(sqlite3_column_count(statement)));
        for (const Value& value : current.read()) {
          const Cell& cell = row.emplace_back(std::visit(CellMaker(), value));
          bytes += sizeof(Cell) + (cell.text() != nullptr ? cell.text()->size() : 0);
        }
        if (bytes <= limits_.bytes) {
          rows.push_back(std::move(row));
          continue;
        }
      }
      ++left_out;
      if (!limits_.counts_the_rest && limits_.sink == nullptr) break;
    }
    return left_out;
  }

 private:
  bool is_over() const { return Clock::now() - began_ > *limits_.time; }

  // Null if only comments are left.
  Statement next_statement(const char*& rest) {
    sqlite3_stmt* made = nullptr;
    while (made == nullptr && *rest != '\0') {
      if (sqlite3_prepare_v2(database_.get(), rest, -1, &made, &rest) != SQLITE_OK) fail();
    }
    return Statement(made);
  }

  std::string hint_for(std::string_view message) const {
    if (message.starts_with("no such table")) {
      std::vector<std::string> names;
      for (const TableEntry& entry : data_.entries()) {
        if (entry.is_listed) names.push_back(entry.schema.name);
      }
      return "\nThe tables are " + join(names, ", ") + ".";
    }
    if (message.starts_with("no such column")) {
      return "\nSELECT * FROM schema_columns lists the columns. Text goes in 'single quotes'.";
    }
    const bool is_refusal = contains_any(message, {"authoriz", "may not be modified", "readonly"});
    return is_refusal ? "\n" + std::string(kReadOnly) : "";
  }

  [[noreturn]] void fail() const {
    tables_.rethrow_failure();
    const int code = sqlite3_errcode(database_.get());
    if (code == SQLITE_INTERRUPT && limits_.time) {
      throw Error("the query was stopped after {}.\nFilters on track and start_us make it faster.",
                  format_duration(*limits_.time));
    }
    const std::string_view message = sqlite3_errmsg(database_.get());
    throw Error("{}{}", message, hint_for(message));
  }

  RunData& data_;
  const SqlLimits& limits_;
  Clock::time_point began_ = Clock::now();
  VirtualTables tables_;
  Database database_ = open_database(limits_);
};

}  // namespace

Result execute(const std::string& query, RunData& data, const SqlLimits& limits) {
  Execution execution(data, limits);
  const Statement statement = execution.compile(query);
  Table table{declared_schema(statement.get())};
  if (limits.sink != nullptr) limits.sink->begin(table.schema);
  const std::int64_t left_out = execution.collect(statement.get(), table.rows);
  set_units_from_rows(table);

  Result result{.warnings = data.warnings()};
  TableView view = whole_view(table.schema);
  for (ViewColumn& column : view.columns) column.show = ViewColumn::Show::kEvenIfEmpty;
  result.layout.emplace_back(std::move(view));
  if (left_out > 0) {
    result.warnings.push_back(
        {"rows-left-out",
         fmt::format("The result was cut short after {}.", count_of(std::ssize(table.rows), "row")),
         left_out});
  } else if (table.rows.empty()) {
    result.layout.emplace_back(Paragraph{"No rows."});
  }
  result.tables.push_back(std::move(table));
  return result;
}

}  // namespace opscope::sql
