#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "features/analysis.h"
#include "features/diff/statistics.h"

namespace opscope {

struct DiffOptions {
  std::string by = "name";
  std::optional<std::size_t> warm_up;  // Found from the steps' times, unless given.
  Noise noise;

  // Takes those of `diff_option_specs` from `given`. Throws for a value that is not allowed.
  static DiffOptions parse(const Options& given);
};

struct Diff : Result {
  // The figures behind the table `summary`. Nothing for one that only one side has.
  std::map<std::string, std::optional<EstimatedChange>, std::less<>> metrics;
  // Where there are several kinds of step, each one's metric. `step_us` is one of these.
  std::vector<std::string> kind_metrics;
};

const std::vector<OptionSpec>& diff_option_specs();
std::vector<TableSchema> diff_schemas();
// Every metric that `summary` can hold.
std::vector<std::string> diff_metrics();
Needs diff_needs();

// Each side has one run or several.
Diff present_diff(std::span<const Context> before, std::span<const Context> after,
                  const DiffOptions& options);

}  // namespace opscope
