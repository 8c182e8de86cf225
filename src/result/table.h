#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/time.h"

namespace opscope {

// One value of a table. Unknown is null, never zero; times are held as microseconds.
class Cell {
 public:
  using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string>;

  // Implicit, so that a row reads as a list of its values.
  // NOLINTBEGIN(*-explicit-constructor)
  Cell() = default;
  Cell(std::nullopt_t /*unknown*/) {}
  Cell(bool flag) : value_(flag) {}
  Cell(std::integral auto number) : value_(static_cast<std::int64_t>(number)) {}
  Cell(double number) : value_(number) {}
  Cell(WideDuration time) : value_(to_microseconds(time)) {}
  Cell(Duration time) : value_(to_microseconds(time)) {}
  Cell(std::string text) : value_(std::move(text)) {}
  Cell(std::string_view text) : value_(std::string(text)) {}
  Cell(const char* text) : value_(std::string(text)) {}
  template <class T>
  Cell(const std::optional<T>& maybe) : Cell(maybe ? Cell(*maybe) : Cell()) {}
  // NOLINTEND(*-explicit-constructor)

  const Value& value() const { return value_; }
  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  const std::string* text() const { return std::get_if<std::string>(&value_); }
  std::optional<double> number() const;

  bool operator==(const Cell&) const = default;

 private:
  Value value_;
};

inline Cell text_or_null(std::string_view text) { return text.empty() ? Cell() : Cell(text); }

enum class Unit : std::uint8_t {
  kText,
  kFlag,
  kId,  // A number that names something, such as a step.
  kCount,
  kNumber,
  kMicroseconds,
  kBytes,
  kShare,
  kVaries,  // As the row's `unit` column names it, if the table has one.
};

std::string_view name_of(Unit unit);

struct Column {
  std::string name;
  Unit unit = Unit::kText;
  std::string meaning;
};

struct TableSchema {
  std::string name;
  std::string summary;
  std::vector<Column> columns;

  // The column must exist.
  std::size_t index_of(std::string_view column) const;
};

using Row = std::vector<Cell>;

struct Table {
  TableSchema schema;
  std::vector<Row> rows;

  const Cell& at(std::size_t row, std::string_view column) const {
    return rows.at(row).at(schema.index_of(column));
  }
};

// The value as people read it, in its unit. Text comes back as it is.
std::string format_cell(const Cell& cell, Unit unit);
// The same with its sign: "+12%", "-1.50 ms".
std::string format_change(const Cell& cell, Unit unit);

}  // namespace opscope
