#pragma once

#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

constexpr bool is_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_word(char c) { return is_digit(c) || is_lower(c) || is_upper(c) || c == '_'; }

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

using Words = std::initializer_list<std::string_view>;

bool equals_any(std::string_view text, Words words);
bool starts_with_any(std::string_view text, Words prefixes);
bool contains_any(std::string_view text, Words parts);

// Both give the whole text when it has no separator.
std::string_view before_first(std::string_view text, std::string_view separator);
std::string_view after_last(std::string_view text, std::string_view separator);

std::vector<std::string_view> split(std::string_view text, std::string_view separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string to_lower(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// One word of a POSIX shell's command line.
std::string shell_quote(std::string_view text);

// Orders "step_2" before "step_10".
bool natural_less(std::string_view left, std::string_view right);

// Nothing unless the whole text is one number of that type.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* const first = std::to_address(text.begin());
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

}  // namespace opscope
