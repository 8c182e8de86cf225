#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/input/findings/input_fixes.h"
#include "features/input/input.h"
#include "features/input/input_facts.h"
#include "features/inventory.h"
#include "features/steps/pricing.h"

namespace opscope {
namespace {

using namespace std::chrono_literals;

// Below this share of a step, waiting is within the noise of a healthy pipeline.
constexpr double kInputBoundShare = 0.05;
// Handing over a batch that is ready takes up to this long...
constexpr Duration kHandOver = 200us;
// ...which matters only where steps are tiny.
constexpr double kHandOverShare = 0.25;
// With this many steps, a wait in the first alone is the pipeline starting up.
constexpr std::int64_t kStepsToTellStartUp = 3;

bool is_notable(const Parts& mean) {
  const double input_share = share(mean[Part::kInput], mean.total());
  return input_share >= (mean[Part::kInput] >= kHandOver ? kInputBoundShare : kHandOverShare);
}

bool waits_only_at_start(const StepFacts& facts) {
  Parts later;
  std::int64_t count = 0;
  for (size_t i = 1; i < facts.steps.size(); ++i) {
    if (facts.steps[i].participant != facts.steps[i - 1].participant) continue;
    later += facts.steps[i].parts;
    ++count;
  }
  const bool has_enough =
      count * kStepsToTellStartUp >= std::ssize(facts.steps) * (kStepsToTellStartUp - 1);
  return count > 0 && has_enough && !is_notable(later.divided_by(count));
}

std::vector<Finding> find_input_bound(const Context& context) {
  const auto& steps = context.facts.get<StepFacts>();
  const StepSummary summary = steps.summary();
  if (!is_notable(summary.mean) || waits_only_at_start(steps)) return {};

  const auto& inventory = context.facts.get<Inventory>();
  const auto& input = context.facts.get<InputFacts>();
  const std::string accelerator = inventory.accelerator();
  const auto& losses = context.facts.get<LossFacts>();
  Price price = price_of(losses, Remedy::kInput, summary, Over::kAllSteps);
  const WideDuration rest = summary.duration() - price.lost;
  const InputRemedy remedy = remedy_for(input, inventory.framework(), share(price.lost, rest));
  if (remedy.only_overlaps) price.saving = std::min(price.saving, rest);
  if (share(price.saving, summary.duration()) < kInputBoundShare) return {};
  const std::string source = losses.contributors[Remedy::kInput].worst().source;
  const std::string evidence = remedy.diagnosis +
                               (source.empty() ? "" : " The loop is at " + source + ".") +
                               explain_saving(price, summary);
  Finding finding{
      .id = "input-bound",
      .subject = input.bottleneck(),
      .title = fmt::format("The {} waits {} for input", accelerator.empty() ? "model" : accelerator,
                           per_step(price.lost, summary)),
      .fix = remedy.fix,
      .evidence = {{evidence, "stages", input.longest_wait}},
      .command = "input"};
  set_cost(finding, price.saving, summary);
  return {finding};
}

}  // namespace

Advisor input_bound_advisor() {
  return {.needs = needs<StepFacts, InputFacts, LossFacts>(),
          .advise = find_input_bound,
          .also_in = {"steps"}};
}

}  // namespace opscope
