#pragma once

#include <string>

#include "features/steps/loss_facts.h"
#include "features/steps/step_facts.h"
#include "result/finding.h"

namespace opscope {

// Less than this share of a step is small change, and is left out of a report.
constexpr double kLeastCostShare = 0.05;
// So much of a step, if it is not computation, never goes unmentioned.
constexpr double kLargeShare = 0.2;

// Gives the finding its cost, share and severity. `saving` is of the mean step, or of the whole
// span in a run that has no steps.
void set_cost(Finding& finding, WideDuration saving, const StepSummary& summary);

// "21.3 ms a step", or "2.13 s in all" in a run that has no steps.
std::string per_step(WideDuration time, const StepSummary& summary);

// What one cause costs the usual step, or the whole of a run that has no steps.
struct Price {
  WideDuration lost{};
  // What a replay without it saves, and never more than was lost: so no two costs overlap.
  WideDuration saving{};
  WideDuration step{};
  bool is_per_step = true;

  // Whether to report it. A large loss is explained even where removing it alone gains little.
  bool matters(double least_share = kLeastCostShare) const;
  // "21.3 ms a step", or "2.13 s in all".
  std::string describe(WideDuration time) const;
  // Where saving and loss differ, says that other work would then be the limit. Else empty.
  std::string explain_saving() const;
};

Price price_of(const LossFacts& losses, Remedy remedy);
void set_cost(Finding& finding, const Price& price);

// "250 kernels a step", on one device. `count` is over all steps and devices.
std::string count_per_step(std::int64_t count, std::string_view noun, const LossFacts& losses);

}  // namespace opscope
