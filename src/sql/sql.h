#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "session/loaded_run.h"
#include "sql/cursor.h"

// Read-only SQLite over a run's model and every analysis's tables. A query can touch no file.
namespace opscope {

// Takes a query's rows as they come, for a result too long to hold as cells.
class RowSink {
 public:
  RowSink() = default;
  RowSink(const RowSink&) = delete;
  RowSink& operator=(const RowSink&) = delete;
  virtual ~RowSink() = default;

  // A unit tells only a column's declared type: text, id, number, or varies if it has none.
  virtual void begin(const TableSchema& schema) = 0;
  // False ends the query.
  virtual bool add(std::span<const sql::Value> row) = 0;
};

struct SqlLimits {
  // Passing it throws. It interrupts neither the reading of a run nor an analysis.
  std::optional<std::chrono::milliseconds> time;
  // Passing either cuts the result short, with the warning `rows-left-out`.
  std::size_t rows = SIZE_MAX;
  std::size_t bytes = SIZE_MAX;  // Of the result in memory.
  // Runs the query to its end, so that the warning's count is of all the rows left out.
  bool counts_the_rest = false;
  // Gets every row, whatever `rows` and `bytes` keep from the result.
  RowSink* sink = nullptr;
};

// Returns the table `result`, and throws SQLite's message for a wrong query. Reads only as much of
// the run as the query needs. Several threads may ask about a run that is loaded.
Result run_sql(const ChosenRun& run, const std::string& query, const Filter& filter = {},
               const SqlLimits& limits = {}, Progress* progress = nullptr);

// Caps what all of the process's queries together may take for sorting and grouping.
void limit_sql_memory(std::int64_t bytes);

}  // namespace opscope
