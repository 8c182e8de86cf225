#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/input/findings/input_fixes.h"
#include "features/input/input.h"
#include "features/input/input_facts.h"
#include "features/inventory.h"
#include "features/steps/pricing.h"
#include "features/steps/slow_lines.h"
#include "import/names/model_scopes.h"

namespace opscope {
namespace {

using namespace std::chrono_literals;

// Below this share of a step, waiting is within the noise of a healthy pipeline.
constexpr double kInputBoundShare = 0.05;
// Handing over a batch that is ready takes up to this long...
constexpr Duration kHandOver = 200us;
// ...which matters only where steps are tiny.
constexpr double kHandOverShare = 0.25;

std::vector<Finding> find_input_bound(const Context& context) {
  const auto& inventory = context.facts.get<Inventory>();
  const auto& input = context.facts.get<InputFacts>();
  const std::string accelerator = inventory.accelerator();
  const auto& losses = context.facts.get<LossFacts>();
  Price price = price_of(losses, Remedy::kInput);
  if (price.lost < kHandOver && share(price.lost, price.step) < kHandOverShare) return {};
  const WideDuration rest = price.step - price.lost;
  const InputRemedy remedy = remedy_for(input, inventory, share(price.lost, rest));
  const Price without_wait = price;
  if (remedy.at_once)
    price.saving = std::min(price.saving, price.step - price.lost / *remedy.at_once);
  if (!price.matters(kInputBoundShare)) return {};
  std::string evidence = remedy.diagnosis;
  const auto& python = context.facts.get<PythonFacts>();
  // A wait for workers is Python too, at the loop.
  const std::vector<SlowLine> lines = slow_lines(python, losses, &PythonFacts::Spent::in_input);
  const bool has_line =
      !lines.empty() &&
      !is_framework_function(python.main_entry(lines.front().source).second.callee);
  if (has_line) {
    evidence +=
        fmt::format(" {} of the wait is at {}.",
                    format_share(std::min(share(lines.front().price.lost, price.lost), 1.0)),
                    python.describe(lines.front().source));
  } else if (const std::string source = losses.contributors[Remedy::kInput].worst().source;
             !source.empty()) {
    evidence += " The loop is at " + source + ".";
  }
  if (price.saving == without_wait.saving) {
    evidence += price.explain_saving();
  } else if (!price.explain_saving().empty()) {
    evidence += fmt::format(" The fix would save {}, as it loads only {} at a time.",
                            price.describe(price.saving), *remedy.at_once);
  }
  Finding finding{
      .id = "input-bound",
      .subject = input.bottleneck(),
      .title = fmt::format("The {} waits {} for input", accelerator.empty() ? "model" : accelerator,
                           price.describe(price.lost)),
      .evidence = {{evidence, "stages", input.longest_wait}},
      .command = "input"};
  remedy.fix.give_to(finding);
  set_cost(finding, price);
  return {finding};
}

}  // namespace

Advisor input_bound_advisor() {
  return {.needs = needs<InputFacts, LossFacts, PythonFacts>(),
          .advise = find_input_bound,
          .also_in = {"steps"}};
}

}  // namespace opscope
