#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "result/table.h"

// What a table must do for SQLite, without SQLite's types.
namespace opscope::sql {

// Text is valid until the cursor's next call.
using Value = std::variant<std::monostate, std::int64_t, double, std::string_view>;

Value value_of(const Cell& cell);
std::optional<double> number_in(const Value& value);

inline Value text_value(std::string_view text) { return text.empty() ? Value() : Value(text); }

template <class Optional>
Value integer_value(const Optional& number) {
  return number ? Value(static_cast<std::int64_t>(*number)) : Value();
}

// A term of a WHERE or ON clause. SQLite tests each row again, so a cursor may return too many.
struct Constraint {
  enum class Test : std::uint8_t { kEqual, kAtLeast, kAtMost };

  std::size_t column = 0;
  Test test = Test::kEqual;
  Value value;  // Unknown while planning.
};

// How a table would answer a scan.
struct Plan {
  double rows = 0;
  std::vector<bool> uses;  // By constraint.
  // Lists of columns by which the rows ascend.
  std::vector<std::vector<std::size_t>> orders;
};

class Cursor {
 public:
  Cursor() = default;
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  virtual ~Cursor() = default;

  // Goes to the first row. The inner table of a join starts many times.
  virtual void start(std::span<const Constraint> constraints) = 0;
  virtual bool at_end() const = 0;
  virtual void next() = 0;
  virtual Value value(std::size_t column) = 0;
  virtual std::int64_t row_id() const = 0;
};

}  // namespace opscope::sql
