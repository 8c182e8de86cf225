#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "analysis/facts.h"

namespace opscope {

// Each allocator's peak within the capture, on the host or rank where that is highest.
struct PeakMemory {
  static constexpr bool kNeedsDetails = true;

  std::map<std::string, std::int64_t> bytes;

  static PeakMemory of(const Selection& selection);
  void merge(const PeakMemory& other);

  // The fullest accelerator's, or with none the fullest of the host's.
  std::optional<std::int64_t> headline(bool on_accelerator) const;
  bool has_accelerator() const { return headline(true).has_value(); }
};

}  // namespace opscope
