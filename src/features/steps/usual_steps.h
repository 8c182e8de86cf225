#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/time.h"
#include "model/label.h"

// Advice is about the usual step. These tell it from what happens once, or seldom.
namespace opscope {

// Steps are compared only within one of these. A profile need not show that it trains.
constexpr StepKind peers_of(StepKind kind) {
  return kind == StepKind::kTrain ? StepKind::kUnknown : kind;
}

// What a step is to be judged by.
struct StepSize {
  StepKind kind = StepKind::kUnknown;
  std::optional<std::int64_t> tokens;
  WideDuration length{};  // Without what is never priced, such as the profiler's own time.
};

class UsualLengths {
 public:
  template <class Steps>
  explicit UsualLengths(const Steps& steps) {
    std::map<StepKind, std::vector<StepSize>> by_kind;
    for (const auto& step : steps) by_kind[peers_of(step.size().kind)].push_back(step.size());
    for (const auto& [kind, sizes] : by_kind) add(kind, sizes);
  }

  // The median of its kind; more for a longer prompt.
  WideDuration expected(const StepSize& step) const;
  // Inputs of different sizes easily make a factor of two.
  bool is_slow(const StepSize& step) const { return step.length > expected(step) * 3; }

 private:
  void add(StepKind kind, const std::vector<StepSize>& sizes);

  std::map<StepKind, StepSize> medians_;
};

struct StepCost {
  WideDuration cost{};
  WideDuration length{};
};

// Of a run of steps, the range to judge a cost by. It leaves out the first or the last where that
// pays far more than any other, as the profiler's start and stop make
// them.
std::pair<std::size_t, std::size_t> without_odd_ends(std::span<const StepCost> steps);

}  // namespace opscope
