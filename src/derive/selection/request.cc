#include "derive/selection/request.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "derive/selection/options.h"

namespace opscope {
namespace {

// Bounds the list that a range such as 0-7 stands for.
constexpr std::int64_t kMostRanks = 1 << 20;

std::vector<std::int64_t> ranks_in(std::string_view text) {
  std::vector<std::int64_t> ranks;
  for (const std::string& item : items_in(text)) {
    const auto first = parse_number<std::int64_t>(before_first(item, "-"));
    const auto last = parse_number<std::int64_t>(after_last(item, "-"));
    if (!first || !last || *last < *first || *last - *first > kMostRanks - std::ssize(ranks)) {
      throw Error("--ranks takes numbers such as 0,3 or 0-7, not \"{}\".", item);
    }
    for (std::int64_t i = 0; i <= *last - *first; ++i) ranks.push_back(*first + i);
  }
  return ranks;
}

std::string checked_pattern(std::string_view text) {
  if (text.empty()) return "";
  const RE2 pattern(text, RE2::Quiet);
  if (!pattern.ok()) {
    throw Error(
        "--match takes a regular expression, and \"{}\" is none: {}.\n"
        "Put a backslash before ( ) [ ] * + ? to match them as they are.",
        text, pattern.error());
  }
  return std::string(text);
}

}  // namespace

StepRange StepRange::parse(std::string_view text) {
  const auto bound = [](std::string_view part, std::int64_t open) {
    return part.empty() ? open : parse_number<std::int64_t>(part);
  };
  const auto first = bound(before_first(text, ":"), INT64_MIN);
  const auto last = bound(after_last(text, ":"), INT64_MAX);
  if (!first || !last || *first > *last || std::ranges::count(text, ':') > 1) {
    throw Error("--steps takes a first and a last step, such as 3:7, 3: or :7, not \"{}\".", text);
  }
  return {*first, *last};
}

Filter Filter::of(const Options& given) {
  const std::string steps = value_of(given, "steps");
  return {.hosts = items_in(value_of(given, "hosts")),
          .ranks = ranks_in(value_of(given, "ranks")),
          .devices = items_in(value_of(given, "devices")),
          .steps = steps.empty() ? std::nullopt : std::optional(StepRange::parse(steps)),
          .match = checked_pattern(value_of(given, "match"))};
}

bool Filter::has_host(std::string_view host) const {
  return hosts.empty() || std::ranges::find(hosts, host) != hosts.end();
}

bool Filter::has_rank(std::optional<std::int64_t> rank) const {
  return ranks.empty() || (rank && std::ranges::find(ranks, *rank) != ranks.end());
}

bool Filter::has_device(std::string_view device) const {
  const std::string name = to_lower(device);
  return devices.empty() || std::ranges::any_of(devices, [&](const std::string& given) {
           // People also write "/device:GPU:0", "cuda:0", "gpu" and "0".
           const std::string lower = replace_all(to_lower(given), "cuda", "gpu");
           const std::string_view wanted = after_last(after_last(lower, "/"), "device:");
           return wanted == name || wanted == before_first(name, ":") ||
                  (!name.starts_with("cpu") && wanted == after_last(name, ":"));
         });
}

const std::vector<OptionSpec>& filter_specs() {
  static const std::vector<OptionSpec> kSpecs{
      {"hosts", "NAME,...", "Only these hosts"},
      {"ranks", "N,...", "Only these ranks, such as 0,3 or 0-7"},
      {"devices", "NAME,...", "Only these devices, such as GPU:0, GPU or CPU"},
      {"steps", "A:B", "Only steps A to B, both included; either may be left out"},
      {"match", "REGEX", "Only ops and kernels whose name or type has this pattern"},
  };
  return kSpecs;
}

}  // namespace opscope
