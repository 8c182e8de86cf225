#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

struct OptionSpec {
  std::string name;
  std::string placeholder;
  std::string help;
  std::vector<std::string> choices;  // Empty when any text will do.
  std::string fallback;
};

// By name, as a command line or an address gives them.
using Options = std::map<std::string, std::string, std::less<>>;

// Empty when it was not given.
std::string value_of(const Options& given, std::string_view name);

// The items of "a, b,c", trimmed, and without the empty ones.
std::vector<std::string> items_in(std::string_view list);

}  // namespace opscope
