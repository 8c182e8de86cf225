// A floor for reading an Nsight Systems export: on one thread, have SQLite give every value of each
// table of events, and keep the events' times. Prints how many events there are.
#include <sqlite3.h>

#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

namespace {

struct Row {
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t rest = 0;
};

void read_table(sqlite3* database, const std::string& table, std::vector<Row>& rows) {
  sqlite3_stmt* query = nullptr;
  sqlite3_prepare_v2(database, ("SELECT * FROM " + table).c_str(), -1, &query, nullptr);
  while (sqlite3_step(query) == SQLITE_ROW) {
    Row row{sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1)};
    for (int column = 2; column < sqlite3_column_count(query); ++column) {
      row.rest += sqlite3_column_type(query, column) == SQLITE_TEXT
                      ? sqlite3_column_bytes(query, column)
                      : sqlite3_column_int(query, column);
    }
    rows.push_back(row);
  }
  sqlite3_finalize(query);
}

}  // namespace

int main(int /*count*/, char** words) {  // NOLINT(bugprone-exception-escape): bad input may abort.
  sqlite3* database = nullptr;
  constexpr int kFlags = SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX;
  if (sqlite3_open_v2(words[1], &database, kFlags, nullptr) != SQLITE_OK) return 1;
  std::vector<Row> rows;
  read_table(database, "NVTX_EVENTS", rows);
  for (const char* kind : {"KERNEL", "MEMCPY", "MEMSET", "GRAPH_TRACE", "RUNTIME"}) {
    read_table(database, std::string("CUPTI_ACTIVITY_KIND_") + kind, rows);
  }
  std::cout << R"({"events": )" << rows.size() << "}\n";
}
