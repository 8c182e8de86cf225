#include "sql/cursor.h"

namespace opscope::sql {

Value value_of(const Cell& cell) {
  if (const std::string* text = cell.text()) return *text;
  if (const auto* flag = std::get_if<bool>(&cell.value())) return std::int64_t{*flag ? 1 : 0};
  if (const auto* whole = std::get_if<std::int64_t>(&cell.value())) return *whole;
  if (const auto* real = std::get_if<double>(&cell.value())) return *real;
  return {};
}

std::optional<double> number_in(const Value& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

}  // namespace opscope::sql
