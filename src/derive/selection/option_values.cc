#include "derive/selection/option_values.h"

#include <cmath>

#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope {

std::optional<std::string> ChoiceValue::parse(std::string_view text) const {
  return std::ranges::count(choices(), text) > 0 ? TextValue::parse(text) : std::nullopt;
}

std::string ChoiceValue::expected() const { return "one of " + join(choices(), ", "); }

std::optional<std::vector<std::string>> NamesValue::parse(std::string_view text) const {
  std::vector<std::string> names = items_in(text);
  const auto is_known = [all = known()](const std::string& name) {
    return std::ranges::count(all, name) > 0;
  };
  return std::ranges::all_of(names, is_known) ? std::optional(std::move(names)) : std::nullopt;
}

std::string NamesValue::expected() const { return "any of " + join(known(), ", "); }

std::optional<bool> YesNoValue::parse(std::string_view text) {
  return equals_any(text, {"yes", "no"}) ? std::optional(text == "yes") : std::nullopt;
}

std::optional<std::int64_t> CountValue::parse(std::string_view text) const {
  const auto count = parse_number<std::int64_t>(trim(text));
  return count >= least && count <= most ? count : std::nullopt;
}

std::string CountValue::expected() const {
  return fmt::format("a whole number from {} {}", least,
                     most == INT32_MAX ? "up" : fmt::format("to {}", most));
}

std::optional<double> NumberValue::parse(std::string_view text) const {
  const auto number = parse_number<double>(trim(text));
  return number >= least && number <= most ? number : std::nullopt;
}

std::string NumberValue::expected() const {
  return fmt::format("a number from {} to {}", least, most);
}

std::optional<Duration> TimeValue::parse(std::string_view text) const {
  const double time_us = parse_microseconds(text, bare_unit).value_or(-1);
  if (time_us < to_microseconds(least) || time_us > to_microseconds(most)) return std::nullopt;
  return Duration(std::llround(time_us * 1e6));
}

std::string TimeValue::expected() const {
  return fmt::format("a time {}such as 12.5ms, 2s or 1m",
                     bare_unit.empty() ? "with its unit, " : "");
}

std::optional<double> PercentageValue::parse(std::string_view text) {
  // A bare 0.05 could mean 5% or 0.05%.
  const bool is_marked = text.ends_with('%');
  const auto number = parse_number<double>(trim(text.substr(0, text.size() - (is_marked ? 1 : 0))));
  if (!number || !std::isfinite(*number) || *number < 0 || (!is_marked && *number != 0)) {
    return std::nullopt;
  }
  return *number / 100;
}

}  // namespace opscope
