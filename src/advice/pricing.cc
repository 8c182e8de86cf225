#include "advice/pricing.h"

#include "base/units.h"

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

}  // namespace opscope
