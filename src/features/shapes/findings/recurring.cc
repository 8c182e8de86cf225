#include "features/shapes/findings/recurring.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/shapes/padding.h"
#include "features/shapes/seen_sizes.h"
#include "features/steps/pricing.h"

namespace opscope {

void ShapeCost::add(const ShapeFacts::Occasion& occasion) {
  occasions.push_back(&occasion);
  added += occasion.added;
}

const ShapeFacts::Occasion& ShapeCost::costliest() const {
  return **std::ranges::max_element(occasions, {}, &ShapeFacts::Occasion::added);
}

std::optional<Finding> price_shape_cost(const Context& context, const ShapeCost& cost,
                                        bool recurs) {
  const auto& steps = context.facts.get<StepFacts>();
  if (steps.rows().empty()) return std::nullopt;
  Finding finding{.command = "shapes"};
  set_cost(finding, cost.added / std::ssize(steps.rows()), steps.summary());
  if (finding.cost_share < kLeastCostShare) return std::nullopt;
  finding.subject = cost.costliest().name;
  if (recurs) return finding;
  const auto participants =
      static_cast<std::int64_t>(context.facts.get<Inventory>().participants());
  finding.cost = cost.added / participants;
  finding.cost_per = Finding::Per::kRun;
  finding.severity = finding.severity == Severity::kHigh ? Severity::kMedium : Severity::kLow;
  return finding;
}

std::string how_to_skip_warm_up(const Context& context, const ShapeCost& cost) {
  std::optional<std::int64_t> last;
  for (const ShapeFacts::Occasion* occasion : cost.occasions) last = std::max(last, occasion->step);
  const auto& steps = context.facts.get<StepFacts>().steps;
  if (last && std::ranges::any_of(steps, [&](const StepRow& row) { return row.number > *last; })) {
    return fmt::format(
        "Start the profiler a few steps later, or leave those steps out:\n  --steps {}:",
        *last + 1);
  }
  const std::string text =
      "Profile several later steps. If those pay too, the input's shape keeps changing.";
  switch (context.facts.get<Inventory>().framework()) {
    case Framework::kTensorFlow1:
      return text + "\n  for _ in range(10): sess.run(fetches, feed_dict)  # before the traced run";
    case Framework::kTensorFlow:
      return text + "\n  tf.keras.callbacks.TensorBoard(logdir, profile_batch=(10, 20))";
    case Framework::kPyTorch:
      return text + "\n  torch.profiler.schedule(skip_first=10, wait=0, warmup=1, active=10)";
    default:
      return text + "\n  if step == 10: jax.profiler.start_trace(logdir)";
  }
}

std::string padding_choices(const Context& context, int number) {
  const MeasuredRun run = MeasuredRun::of(context.facts);
  const auto* seen = context.facts.get<SeenSizes>().most_seen();
  if (seen == nullptr || !run.step_us) {
    return fmt::format(
        "{}) Crop or pad every input to one size. That saves all of it, less the work on padding.\n"
        "{}) Pad to a few buckets and warm each one up, for {} a bucket, once.\nThis prices both, "
        "and prints the code:\n  opscope shapes PATH --sizes FILE  # each sample's size on a line",
        number, number + 1, format_microseconds(run.shape_us.value_or(0)));
  }
  const auto& [input, counts] = *seen;
  const auto choice = PaddingChoice::of(
      {.counts = counts, .dimensions = static_cast<int>(input.axes.size())}, {}, run);
  const BucketPlan& plan = choice.plans[choice.chosen];
  return fmt::format(
      "{}) Pad every input to the largest size. That saves all of it, and padding adds about {} a "
      "step.\n{}) Pad to {} and warm each one up, for {} once and about {} a step of padding. This "
      "prints the code:\n  opscope shapes PATH --code",
      number, format_microseconds(choice.padding_us_per_step(choice.plans.front())), number + 1,
      count_of(std::ssize(plan.buckets), "bucket"), format_microseconds(choice.warm_up_us(plan)),
      format_microseconds(choice.padding_us_per_step(plan)));
}

Needs shape_advice_needs() { return needs<ShapeFacts, SeenSizes, StepFacts>(); }

}  // namespace opscope
