#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/analysis.h"

namespace opscope {

// Two runs of one program differ by about this much even on a quiet machine.
constexpr double kDefaultNoise = 0.02;

struct DiffOptions {
  std::string by = "name";
  std::optional<std::size_t> warm_up;  // Found from the steps' times, unless given.
  double noise = kDefaultNoise;

  // Takes those of `diff_option_specs` from `given`. Throws for a value that is not allowed.
  static DiffOptions parse(const Options& given);
};

// "5%" as 0.05. `flag` is for the error.
double parse_percentage(std::string_view flag, std::string_view text);

const std::vector<OptionSpec>& diff_option_specs();
std::vector<TableSchema> diff_schemas();
// Every metric that `summary` can hold.
std::vector<std::string> diff_metrics();
Needs diff_needs();

Result present_diff(const Context& before, const Context& after, const DiffOptions& options);

}  // namespace opscope
