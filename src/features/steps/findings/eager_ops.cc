#include <fmt/format.h>

#include "features/fixes/fixes.h"
#include "features/steps/pricing.h"
#include "features/steps/steps.h"

namespace opscope {
namespace {

// Compiling restricts what a function may do, so it has to be worth more than small change.
constexpr double kEagerShare = 0.1;

std::vector<Finding> find_eager_ops(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const Price price = price_of(losses, Remedy::kEager);
  if (!price.matters(kEagerShare)) return {};

  const auto& inventory = context.facts.get<Inventory>();
  const std::string evidence = fmt::format("Python dispatches {}, each on its own.",
                                           count_per_step(losses.counts.eager_ops, "op", losses));
  Finding finding{
      .id = "eager-ops",
      .title = fmt::format("Running ops one by one costs {}", price.describe(price.lost)),
      .evidence = {{evidence + price.explain_saving(), "steps",
                    losses.contributors[Remedy::kEager].worst().longest}},
      .command = "whatif"};
  Advice(inventory.framework() == Framework::kJax
             ? "Compile the whole step."
             : "Compile the whole step. With Keras, leave out run_eagerly=True.")
      .with("compile-step", inventory)
      .give_to(finding);
  set_cost(finding, price);
  return {finding};
}

}  // namespace

Advisor eager_ops_advisor() { return {.needs = needs<LossFacts>(), .advise = find_eager_ops}; }

}  // namespace opscope
