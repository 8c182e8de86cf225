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

void set_cost(Finding& finding, const Price& price) {
  finding.cost = price.saving;
  finding.cost_per = price.is_per_step ? Finding::Per::kStep : Finding::Per::kRun;
  finding.cost_share = share(price.saving, price.step);
  finding.severity = severity_of(*finding.cost_share);
  if (share(price.lost, price.step) >= kLargeShare)
    finding.severity = std::min(finding.severity, Severity::kMedium);
}

void set_cost(Finding& finding, WideDuration saving, const StepSummary& summary) {
  set_cost(finding, {saving, saving, summary.duration(), summary.steps > 0});
}

std::string per_step(WideDuration time, const StepSummary& summary) {
  return Price{.is_per_step = summary.steps > 0}.describe(time);
}

std::string count_per_step(std::int64_t count, std::string_view noun, const LossFacts& losses) {
  const std::int64_t steps = std::max<std::int64_t>(losses.counts.device_steps, 1);
  const std::int64_t each = std::max<std::int64_t>((count + steps / 2) / steps, 1);
  return (each == 1 && noun == "time" ? "once" : count_of(each, noun)) +
         (std::ranges::any_of(losses.steps, &LossFacts::StepLoss::is_step) ? " a step" : "");
}

bool Price::matters(double least_share) const {
  // Clocks and launches are not that exact.
  constexpr Duration kLeastLoss = std::chrono::microseconds(5);
  return lost >= kLeastLoss &&
         (share(saving, step) >= least_share || share(lost, step) >= kLargeShare);
}

std::string Price::describe(WideDuration time) const {
  return format_duration(time) + (is_per_step ? " a step" : " in all");
}

std::string Price::explain_saving() const {
  constexpr double kNearlyAll = 0.9;
  constexpr double kNextToNothing = 0.02;
  if (share(saving, lost) >= kNearlyAll) return "";
  if (share(saving, lost) < kNextToNothing)
    return " Removing this alone would save next to nothing, as other work is a limit too.";
  return fmt::format(" Removing it would save {}, as other work then becomes the limit.",
                     describe(saving));
}

Price price_of(const LossFacts& losses, Remedy remedy) {
  const std::vector<size_t> usual = losses.usual_steps(remedy);
  if (usual.empty()) return {};
  Price sum;
  for (const size_t step : usual) {
    sum.lost += losses.steps[step].lost[remedy];
    sum.saving += losses.steps[step].saved[remedy];
    sum.step += losses.steps[step].size().length;
  }
  const auto count = std::ssize(usual);
  return {sum.lost / count, std::clamp(sum.saving, {}, sum.lost) / count, sum.step / count,
          losses.steps[usual.front()].is_step};
}

}  // namespace opscope
