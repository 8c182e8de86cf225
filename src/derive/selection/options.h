#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace opscope {

// By name, as a command line, an address or a query gives them.
using Options = std::map<std::string, std::string, std::less<>>;

// What help, the page and Python show of an option. An Option gives one.
struct OptionSpec {
  std::string name;
  std::string placeholder;
  std::string help;
  std::vector<std::string> choices;  // Empty when they cannot be listed.
  std::string fallback;
  std::string python_type = "str";
  std::function<void(std::string_view)> check_text;

  bool is_switch() const { return placeholder.empty() && choices.empty(); }
  // Throws, saying what it takes.
  void check(std::string_view text) const;
};

// An option and the values that it takes, declared once:
//   constexpr Option kBuckets{"buckets", "N", "Plan this many buckets", CountValue{1, 128}};
// `Values` has `parse`, which gives nothing for other text; `expected`, for the error; and
// `kPython`. option_values.h has the usual ones.
template <class Values>
struct Option {
  std::string_view name;
  std::string_view placeholder;
  std::string_view help;
  Values values;
  std::string_view fallback;

  // What was given, or else the fallback, or else nothing.
  auto in(const Options& given) const {
    const auto found = given.find(name);
    decltype(values.parse("")) value;
    if (found != given.end()) {
      value = values.parse(found->second);
      if (!value) refuse(found->second);
    } else if (!fallback.empty()) {
      value = values.parse(fallback);
    }
    return value;
  }

  operator OptionSpec() const {  // NOLINT(*-explicit-constructor): lists hold options of any type.
    OptionSpec spec{.name = std::string(name),
                    .placeholder = std::string(placeholder),
                    .help = std::string(help),
                    .fallback = std::string(fallback),
                    .python_type = Values::kPython,
                    .check_text = [*this](std::string_view text) {
                      if (!values.parse(text)) refuse(text);
                    }};
    if constexpr (requires { values.choices(); }) spec.choices = values.choices();
    return spec;
  }

  [[noreturn]] void refuse(std::string_view text) const {
    throw Error("--{} takes {}, not \"{}\".", name, values.expected(), text);
  }
};

// Those of `given` that are among `specs` and not empty, as a form's blank fields are. Throws for
// a value that is not allowed.
Options checked_options(const std::vector<OptionSpec>& specs, const Options& given);

// Empty when it was not given.
std::string value_of(const Options& given, std::string_view name);

// The items of "a, b,c", trimmed, and without the empty ones.
std::vector<std::string> items_in(std::string_view list);

}  // namespace opscope
