#include "base/text/units.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "base/text/text.h"

namespace opscope {
namespace {

// Halves go away from zero, by the same arithmetic as in the page's format.ts.
std::string fixed(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return fmt::format("{:.{}f}", std::round(value * scale) / scale, decimals);
}

std::string scaled(double value, double step, std::span<const std::string_view> units) {
  size_t unit = 0;
  while (std::abs(value) >= 999.5 && unit + 1 < units.size()) {
    value /= step;
    ++unit;
  }
  int decimals = 0;
  if (unit > 0 && std::abs(value) < 99.95) decimals = std::abs(value) < 9.995 ? 2 : 1;
  return fmt::format("{} {}", fixed(value, decimals), units[unit]);
}

}  // namespace

std::string format_microseconds(double microseconds) {
  static constexpr std::array<std::string_view, 4> kUnits{"ns", "µs", "ms", "s"};
  return microseconds == 0 ? "0" : scaled(microseconds * 1000, 1000, kUnits);
}

std::string format_duration(WideDuration duration) {
  return format_microseconds(to_microseconds(duration));
}

std::string format_bytes(double bytes) {
  static constexpr std::array<std::string_view, 5> kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  return scaled(bytes, 1024, kUnits);
}

std::string format_share(double share) {
  const double percent = share * 100;
  if (percent == 0) return "0%";
  if (percent > 0 && percent < 0.05) return "<0.1%";
  return fixed(percent, std::abs(percent) < 9.95 ? 1 : 0) + "%";
}

std::string format_count(std::int64_t count) {
  std::string text = std::to_string(count);
  const size_t first_digit = count < 0 ? 1 : 0;
  for (size_t at = text.size(); at > first_digit + 3;) text.insert(at -= 3, 1, ',');
  return text;
}

std::optional<double> parse_microseconds(std::string_view text, std::string_view usual_unit) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>({{"ns", 1e-3},
                                                                              {"us", 1},
                                                                              {"µs", 1},
                                                                              {"ms", 1e3},
                                                                              {"s", 1e6},
                                                                              {"m", 6e7},
                                                                              {"min", 6e7},
                                                                              {"h", 3.6e9}});
  const size_t digits = text.find_last_of("0123456789.") + 1;
  const std::optional<double> number = parse_number<double>(trim(text.substr(0, digits)));
  const std::string_view given = trim(text.substr(digits));
  for (const auto& [unit, factor] : kUnits) {
    if (unit != (given.empty() ? usual_unit : given)) continue;
    if (number && *number >= 0 && std::isfinite(*number * factor)) return *number * factor;
  }
  return std::nullopt;
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

}  // namespace opscope
