#pragma once

#include <map>
#include <vector>

#include "features/inventory.h"
#include "features/job/job_facts.h"
#include "features/ops/op_facts.h"
#include "simulate/remedies.h"

namespace opscope {

// The options of `whatif`. --match, a filter elsewhere, says here what is to be faster.
struct Hypothesis {
  double speedup = 1;
  std::vector<Remedy> without;
  std::vector<std::int64_t> on_ranks;  // Those two apply to these alone, if there are any.
  bool without_stragglers = false;
  bool without_imbalance = false;
  double network = 1;
  bool overlaps = false;

  static std::vector<OptionSpec> options();
  static Hypothesis of(const Request& request);
};

// Each rank under the hypothesis.
struct Prediction {
  static constexpr bool kUsesOptions = true;

  Skeletons skeletons;
  WideDuration matched{};  // The time of what was made faster.

  static Prediction of(const Selection& selection);
  void merge(Prediction&& other);
};

struct PathFacts {
  struct Span {
    Place place;
    std::optional<std::int64_t> step;
    Side side = Side::kHost;
    std::string name;

    auto operator<=>(const Span&) const = default;
  };

  std::map<std::pair<Side, std::string>, WideDuration> totals;
  std::vector<Span> spans;  // Of each profile's median step.

  static PathFacts of(const Selection& selection);
  void merge(PathFacts&& other);
};

}  // namespace opscope
