#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace opscope {

// A line that a framework prints, and what it means. The first rule that matches a line has it.
struct LogRule {
  // One fault sets off many lines, so each topic gives one finding.
  enum class Topic : std::uint8_t { kTracing, kSession, kViewer, kLayout, kMemory, kDropped };
  enum class Role : std::uint8_t {
    kCause,     // The topic's first is its finding.
    kEcho,      // Counts only if no cause shows.
    kDoubt,     // Counts, as low, only if there is neither, and nothing clears it.
    kAllClear,  // Shows that the topic's doubt came to nothing.
    kNoise,
  };

  Topic topic;
  Role role;
  std::string_view pattern;
  std::string_view id;
  std::string_view title;  // {} is what the pattern's group matched.
  std::string_view fix;
};

std::span<const LogRule> log_rules();

}  // namespace opscope
