#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "features/ops/op_facts.h"
#include "features/steps/step_facts.h"

namespace opscope {

// What each step took, and each op within it. Hosts and ranks that run the same step are not
// independent evidence, so they add up to one sample. A profile with no steps gives its span.
struct StepSamples {
  struct Key {
    std::int64_t number = 0;
    // These two tell apart steps that reuse a number, as when each epoch counts from zero.
    std::uint32_t repeat = 0;
    std::uint32_t later_file = 0;
    bool is_span = false;
    StepKind kind = StepKind::kUnknown;

    auto operator<=>(const Key&) const = default;
  };

  struct Use {
    std::uint32_t op = 0;        // Into `ops`.
    bool only_encloses = false;  // All its device work is that of the ops inside it.
    std::int64_t count = 0;
    WideDuration self{};
  };

  // Sums over its participants.
  struct Sample {
    std::int64_t participants = 0;
    WideDuration start{};  // The earliest.
    bool inferred = false;
    Parts parts;
    std::vector<Use> uses;  // In order of `op`, one each.
    std::optional<std::int64_t> tokens;

    void merge(Sample&& other);
  };

  // Parts of the model are kept among the ops, under these types.
  static constexpr std::string_view kPhase = "(phase)";
  static constexpr std::string_view kLayer = "(layer)";
  static constexpr std::string_view kLine = "(line)";

  std::map<Key, Sample> samples;
  std::map<OpKey, std::uint32_t> ops;  // Numbered from 0, in no particular order.

  static StepSamples of(const Selection& selection);
  void merge(StepSamples&& other);
};

}  // namespace opscope
