#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace opscope {

enum class Severity : std::uint8_t { kHigh, kMedium, kLow };

std::string_view name_of(Severity severity);

// A stretch of the timeline. Times count from the first event of its host or rank.
struct Place {
  std::uint32_t file = 0;  // Among the run's files.
  std::optional<std::uint32_t> track;
  WideDuration start{};
  WideDuration end{};

  WideDuration length() const { return end - start; }
  auto operator<=>(const Place&) const = default;

  // Keeps the longer of the two, the same one in either order.
  void keep_longer(const Place& other) {
    if (other.length() > length() || (other.length() == length() && other < *this)) *this = other;
  }
};

struct Evidence {
  std::string text;
  std::string table;  // Where the figures are, if in one.
  std::optional<Place> place;
};

struct Finding {
  enum class Per : std::uint8_t { kStep, kRun };

  std::string id;
  Severity severity = Severity::kMedium;
  std::string subject;
  std::string title;
  std::string fix;  // Lines that start with a space are code.
  std::optional<WideDuration> cost;
  Per cost_per = Per::kStep;
  std::optional<double> cost_share;
  std::optional<std::int64_t> cost_bytes;
  bool estimated = false;
  std::vector<Evidence> evidence;
  std::string command;  // The analysis that tells more.
  // Those that `try` can measure, by name, each with the value that the finding chose.
  std::map<std::string, std::string> fixes;
};

// By severity, then measured before estimated, then by share.
void rank_findings(std::vector<Finding>& findings);

}  // namespace opscope
