#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "derive/selection/options.h"

namespace opscope {

// Step numbers as `steps` shows them; both ends are included.
struct StepRange {
  std::int64_t first = INT64_MIN;
  std::int64_t last = INT64_MAX;

  // "3:7", "3:", ":7" or "3".
  static StepRange parse(std::string_view text);
  bool contains(std::int64_t number) const { return first <= number && number <= last; }
  auto operator<=>(const StepRange&) const = default;
};

// The part of a run to look at. What is empty lets everything through.
struct Filter {
  std::vector<std::string> hosts;
  std::vector<std::int64_t> ranks;
  std::vector<std::string> devices;
  std::optional<StepRange> steps;
  std::string match;

  // From those of `filter_specs` that are given. Throws for a bad one.
  static Filter of(const Options& given);

  bool has_host(std::string_view host) const;
  bool has_rank(std::optional<std::int64_t> rank) const;
  bool has_device(std::string_view device) const;

  auto operator<=>(const Filter&) const = default;
};

const std::vector<OptionSpec>& filter_specs();

struct Request {
  Filter filter;
  Options options;  // Those of its analysis's that were given, checked.
  // Only the result's layout will be read, so long tables that it does not show may stay empty.
  bool is_brief = false;
};

}  // namespace opscope
