#include "features/steps/pricing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"

namespace opscope {
namespace {

// A fifth of a run is worth stopping work for; under a tenth can wait.
constexpr double kHighShare = 0.2;
constexpr double kMediumShare = 0.1;

Severity severity_of(double cost_share) {
  if (cost_share >= kHighShare) return Severity::kHigh;
  return cost_share >= kMediumShare ? Severity::kMedium : Severity::kLow;
}

}  // namespace

void set_cost(Finding& finding, WideDuration saving, const StepSummary& summary) {
  const double cost_share = share(saving, summary.duration());
  finding.cost = saving;
  finding.cost_per = summary.steps > 0 ? Finding::Per::kStep : Finding::Per::kRun;
  finding.cost_share = cost_share;
  finding.severity = severity_of(cost_share);
}

std::string per_step(WideDuration time, const StepSummary& summary) {
  return format_duration(time) + (summary.steps > 0 ? " a step" : " in all");
}

std::string count_per_step(std::int64_t count, std::string_view noun, const StepSummary& summary) {
  return summary.steps > 0 ? count_of(count / summary.steps, noun) + " a step"
                           : count_of(count, noun);
}

Price price_of(const LossFacts& losses, Remedy remedy, const StepSummary& summary, Over steps) {
  Price sum;
  std::int64_t count = 0;
  for (const LossFacts::StepLoss& step : losses.steps) {
    const bool is_slow = step.is_step && step.place.length() > summary.median * kSlowStepFactor;
    if (step.is_step != (summary.steps > 0) || (is_slow && steps == Over::kUsualSteps)) continue;
    sum.lost += step.lost[remedy];
    sum.saving += step.saved[remedy];
    ++count;
  }
  if (count == 0) return {};
  return {sum.lost / count, std::clamp(sum.saving, {}, sum.lost) / count};
}

std::string explain_saving(const Price& price, const StepSummary& summary) {
  constexpr double kNearlyAll = 0.9;
  if (share(price.saving, price.lost) >= kNearlyAll) return "";
  return fmt::format(" The fix can save {}, as other work then becomes the limit.",
                     per_step(price.saving, summary));
}

}  // namespace opscope
