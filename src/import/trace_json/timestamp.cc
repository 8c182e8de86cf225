#include "import/trace_json/timestamp.h"

#include <array>
#include <cstdlib>

#include "base/text/text.h"

namespace opscope::trace_json {
namespace {

constexpr int kPicoDigits = 6;

// Far past any date, and far within 128 bits.
constexpr int kMostDigits = 30;

struct Decimal {
  Int128 digits = 0;
  int count = 0;
  std::int64_t exponent = 0;
};

// Returns whether there was a digit.
bool take_digits(std::string_view& text, bool is_fraction, Decimal& decimal) {
  size_t taken = 0;
  for (; taken < text.size() && is_digit(text[taken]); ++taken) {
    if (decimal.count < kMostDigits) {
      decimal.digits = decimal.digits * 10 + (text[taken] - '0');
      if (decimal.digits != 0) ++decimal.count;
      if (is_fraction) --decimal.exponent;
    } else if (!is_fraction) {
      ++decimal.exponent;
    }
  }
  text.remove_prefix(taken);
  return taken > 0;
}

// Nearly every timestamp is a few digits, a point and at most six more.
std::optional<WideDuration> parse_plain(std::string_view text) {
  constexpr size_t kLongestWhole = 18;
  std::uint64_t whole = 0;
  size_t at = 0;
  for (; at < text.size() && is_digit(text[at]); ++at) {
    whole = whole * 10 + static_cast<std::uint64_t>(text[at] - '0');
  }
  if (at == 0 || at > kLongestWhole) return std::nullopt;
  int fraction = 0;
  if (at < text.size() && text[at] == '.') {
    static constexpr std::array kPlaces{100'000, 10'000, 1'000, 100, 10, 1};
    ++at;
    for (const int place : kPlaces) {
      if (at == text.size() || !is_digit(text[at])) break;
      fraction += place * (text[at++] - '0');
    }
  }
  if (at < text.size()) return std::nullopt;
  return WideDuration(Int128{whole} * 1'000'000 + fraction);
}

}  // namespace

std::optional<WideDuration> parse_microseconds(std::string_view text) {
  if (const std::optional<WideDuration> plain = parse_plain(text)) return plain;
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  Decimal decimal{.exponent = kPicoDigits};
  if (!take_digits(text, false, decimal)) return std::nullopt;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    take_digits(text, true, decimal);
  }
  if (!text.empty()) {
    if (text.front() != 'e' && text.front() != 'E') return std::nullopt;
    text.remove_prefix(text.substr(1).starts_with('+') ? 2 : 1);
    const std::optional<int> exponent = parse_number<int>(text);
    if (!exponent) return std::nullopt;
    decimal.exponent += *exponent;
  }
  if (decimal.digits == 0 || decimal.exponent < -kMostDigits) return WideDuration{};
  if (decimal.count + decimal.exponent > kMostDigits) return std::nullopt;
  Int128 scale = 1;
  for (std::int64_t i = 0; i < std::abs(decimal.exponent); ++i) scale *= 10;
  const Int128 picos =
      decimal.exponent >= 0 ? decimal.digits * scale : (decimal.digits + scale / 2) / scale;
  return WideDuration(is_negative ? -picos : picos);
}

}  // namespace opscope::trace_json
