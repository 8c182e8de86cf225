#include "result/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "base/text/units.h"

namespace opscope {

std::optional<double> Cell::number() const {
  if (const auto* whole = std::get_if<std::int64_t>(&value_)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value_)) return *real;
  return std::nullopt;
}

std::string_view name_of(Unit unit) {
  constexpr std::array kNames{"text", "flag",  "id",    "count", "number",
                              "us",   "bytes", "share", "varies"};
  return kNames[static_cast<size_t>(unit)];
}

size_t TableSchema::index_of(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  if (found == columns.end()) throw std::logic_error(fmt::format("{} has no {}", name, column));
  return static_cast<size_t>(found - columns.begin());
}

std::string format_cell(const Cell& cell, Unit unit) {
  if (const std::string* text = cell.text()) return *text;
  if (const bool* flag = std::get_if<bool>(&cell.value())) return *flag ? "yes" : "no";
  const std::optional<double> number = cell.number();
  if (!number || std::isnan(*number)) return "-";
  if (unit == Unit::kMicroseconds) return format_microseconds(*number);
  if (unit == Unit::kBytes) return format_bytes(*number);
  if (unit == Unit::kShare) return format_share(*number);
  if (const auto* whole = std::get_if<std::int64_t>(&cell.value())) {
    return unit == Unit::kCount ? format_count(*whole) : std::to_string(*whole);
  }
  // The last digits of a double are the noise of its sums.
  if (unit != Unit::kNumber) return fmt::format("{:.15g}", *number);
  // fmt rounds an exact half to the even digit, and the page away from zero.
  const double past_half = std::nextafter(*number, *number * 2);
  return fmt::format(fmt::runtime(std::abs(*number) < 100 ? "{:.3g}" : "{:.0f}"), past_half);
}

std::string format_change(const Cell& cell, Unit unit) {
  const double number = cell.number().value_or(0);
  if (number == 0 || std::isnan(number)) return format_cell(cell, unit);
  const std::string size = format_cell(std::abs(number), unit);
  if (size.starts_with('<')) return "0.0%";
  return (number > 0 ? "+" : "-") + size;
}

}  // namespace opscope
