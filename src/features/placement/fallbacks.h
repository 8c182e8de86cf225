#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "features/facts.h"

namespace opscope {

// Whether each op's track is the device that it was placed on, as in TensorFlow 1's formats.
inline bool records_placement(const Profile& profile) { return !profile.session_runs.empty(); }

// The executions in which one of the model's ops computed on the CPU, though the run has a working
// GPU. For `Selection::shared`.
struct Fallbacks {
  std::vector<EventRef> executions;
  IntervalSet time;  // When any of them ran, whatever the filters.
  // Those of lookups and updates, which are meant to run where their variable is.
  std::vector<EventRef> beside_variables;

  static Fallbacks of(const Selection& selection);
};

struct FallbackFacts {
  static constexpr bool kNeedsMemory = true;

  struct Totals {
    std::int64_t count = 0;
    WideDuration self{};
    Place longest;

    Totals& operator+=(const Totals& other);
  };

  std::map<std::pair<std::string, std::string>, Totals> ops;  // By name and type.
  // Within the steps, while a GPU had no work and nothing more specific was to blame.
  WideDuration exposed{};

  static FallbackFacts of(const Selection& selection);
  void merge(FallbackFacts&& other);
};

}  // namespace opscope
