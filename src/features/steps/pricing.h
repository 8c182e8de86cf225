#pragma once

#include <string>

#include "features/steps/loss_facts.h"
#include "features/steps/step_facts.h"
#include "result/finding.h"

namespace opscope {

// Less than this share of a step is small change, and is left out of a report.
constexpr double kLeastCostShare = 0.05;
// A step that takes this many times the median is an outlier, with a finding of its own. Inputs
// of different sizes easily make a factor of two.
constexpr int kSlowStepFactor = 3;

// Gives the finding its cost, share and severity. `saving` is of the mean step, or of the whole
// span in a run that has no steps.
void set_cost(Finding& finding, WideDuration saving, const StepSummary& summary);

// "21.3 ms a step", or "2.13 s in all" in a run that has no steps.
std::string per_step(WideDuration time, const StepSummary& summary);

// "250 kernels a step", or "5,000 kernels" in a run that has no steps. `count` is over all steps.
std::string count_per_step(std::int64_t count, std::string_view noun, const StepSummary& summary);

// What one cause costs the mean step.
struct Price {
  WideDuration lost{};
  // What a replay without it saves, and never more than was lost: so no two costs overlap.
  WideDuration saving{};
};

enum class Over : std::uint8_t { kAllSteps, kUsualSteps };
Price price_of(const LossFacts& losses, Remedy remedy, const StepSummary& summary,
               Over steps = Over::kUsualSteps);

// Where the two differ, says that other work would then be the limit. Else empty.
std::string explain_saving(const Price& price, const StepSummary& summary);

}  // namespace opscope
