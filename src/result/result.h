#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/warning.h"
#include "result/finding.h"
#include "result/table.h"

namespace opscope {

struct Paragraph {
  enum class Style : std::uint8_t { kPlain, kStrong, kQuiet };
  std::string text;  // Lines that start with a space are code, and are never wrapped.
  Style style = Style::kPlain;
};

struct ViewColumn {
  enum class Show : std::uint8_t {
    kAlways,
    kIfRoom,     // Gives way in a narrow terminal, the rightmost first.
    kIfVaries,   // Left out when every row has the same value.
    kIfNotZero,  // Left out when every row has zero.
    kEvenIfEmpty,
    kAsBar,
    kAsTree,  // Text, indented by the table's `depth` column.
  };
  std::string name;
  std::string heading;
  Show show = Show::kAlways;
  bool is_change = false;  // Its numbers carry their sign.
};

// How people see a table, or those of its rows whose `where_column` holds `where_value`.
// A view with no rows is left out, and so is a column with no values.
struct TableView {
  std::string title;
  std::string table;
  std::vector<ViewColumn> columns;
  std::string where_column;
  Cell where_value = "";
  std::optional<std::size_t> top;  // For an excerpt, which says nothing of the rows left out.
  bool is_whole = false;           // Every row is shown, whatever --top says.

  bool shows(const TableSchema& schema, const Row& row) const;
};

struct FindingList {
  std::string when_empty;
};

using Block = std::variant<Paragraph, TableView, FindingList>;

// What every command returns. Programs get the first three; `layout` arranges them for people.
struct Result {
  std::vector<Table> tables;
  std::vector<Finding> findings;
  std::vector<Warning> warnings;
  std::vector<Block> layout;
  // Other options that are worth asking with, each after its title. The page offers them.
  std::vector<std::pair<std::string, std::map<std::string, std::string>>> presets;
  // What follows a command's name to open the same run, quoted for a shell.
  std::string run_arguments;

  // Throws, naming the tables that there are.
  const Table& table(std::string_view name) const;

  // Drops the other tables, and from the layout all but this table's views.
  void keep_only(std::string_view table_name);
};

// Shows every column under its own name.
TableView whole_view(const TableSchema& schema);

}  // namespace opscope
