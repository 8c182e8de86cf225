#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "import/reading.h"
#include "import/step_stats/graph.h"

// The form that binary StepStats, printed StepStats and local.trace all reduce to.
namespace opscope::step_stats {

struct Record {
  std::string_view node_name;
  std::string_view label;
  WideDuration start{};
  WideDuration duration{};
  std::uint32_t thread = 0;
  std::string_view message;  // The whole NodeExecStats, where there is one.
  std::uint64_t offset = 0;
};

struct RowRecords {
  std::string name;
  std::vector<Record> records;
  std::map<std::uint32_t, std::string> thread_names;
};

// Rows by name, in order of first sight.
class Rows {
 public:
  RowRecords& named(std::string_view name);
  const std::vector<RowRecords>& all() const { return rows_; }

 private:
  std::vector<RowRecords> rows_;
  std::map<std::string, std::size_t, std::less<>> index_;
};

// Reads a binary NodeExecStats; false if it is damaged.
bool parse_record(std::string_view message, Record& record);

void add_rows(const Rows& rows, const Graphs& graphs, Reading& reading);

}  // namespace opscope::step_stats
