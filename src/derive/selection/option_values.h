#pragma once

#include <cstdint>

#include "base/time.h"
#include "derive/selection/options.h"

namespace opscope {

// The usual values of an Option. Bounds are included.

struct TextValue {
  static constexpr const char* kPython = "str";
  static std::optional<std::string> parse(std::string_view text) { return std::string(text); }
  static std::string expected() { return "text"; }
};

struct PathValue : TextValue {
  static constexpr const char* kPython = "PathLike";
};

struct ListValue {
  static constexpr const char* kPython = "int | str | Iterable[int | str]";
  static std::optional<std::vector<std::string>> parse(std::string_view text) {
    return items_in(text);
  }
  static std::string expected() { return "a list"; }
};

struct ChoiceValue {
  std::string_view list;  // "name,type"

  static constexpr const char* kPython = "str";
  std::optional<std::string> parse(std::string_view text) const;
  std::string expected() const;
  std::vector<std::string> choices() const { return items_in(list); }
};

// Any number of known names.
struct NamesValue {
  std::vector<std::string> (*known)();

  static constexpr const char* kPython = "str | Iterable[str]";
  std::optional<std::vector<std::string>> parse(std::string_view text) const;
  std::string expected() const;
};

struct YesNoValue {
  static constexpr const char* kPython = "bool";
  static std::optional<bool> parse(std::string_view text);
  static std::string expected() { return "yes or no"; }
  static std::vector<std::string> choices() { return {"yes", "no"}; }
};

struct CountValue {
  std::int64_t least = 1;
  std::int64_t most = INT32_MAX;

  static constexpr const char* kPython = "int";
  std::optional<std::int64_t> parse(std::string_view text) const;
  std::string expected() const;
};

struct NumberValue {
  double least = 0;
  double most = 0;

  static constexpr const char* kPython = "float";
  std::optional<double> parse(std::string_view text) const;
  std::string expected() const;
};

struct TimeValue {
  std::string_view bare_unit;  // Of a number that has none. Empty if one is needed.
  Duration least{};
  Duration most = std::chrono::hours(24);

  static constexpr const char* kPython = "str";
  std::optional<Duration> parse(std::string_view text) const;
  std::string expected() const;
};

// "5%" as 0.05.
struct PercentageValue {
  static constexpr const char* kPython = "str";
  static std::optional<double> parse(std::string_view text);
  static std::string expected() { return "a percentage such as 5% or 0.5%"; }
};

}  // namespace opscope
