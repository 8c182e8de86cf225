#include <fmt/format.h>

#include "base/text/units.h"
#include "features/steps/pricing.h"
#include "features/steps/steps.h"

namespace opscope {
namespace {

std::string_view fix_for_copies(Framework framework, const LossFacts::Counts& counts) {
  if (counts.to_host_time * 2 > counts.copy_time) {
    return "Most of it goes back to the host: reduce results on the device, and fetch less.";
  }
  switch (framework) {
    case Framework::kPyTorch:
      return counts.pageable_time * 2 > counts.copy_time
                 ? "The copies are from pageable memory. Pin it, and copy without waiting.\n"
                   "  DataLoader(..., pin_memory=True); batch = batch.to(\"cuda\", "
                   "non_blocking=True)"
                 : "Send less (uint8, converted on the GPU), or copy the next batch on a side "
                   "stream.\n"
                   "  with torch.cuda.stream(side): batch = batch.to(\"cuda\", non_blocking=True)";
    case Framework::kTensorFlow:
    case Framework::kTensorFlow1:
      return "Copy the next batch during this step, with tf.data. Or send less: uint8, converted "
             "in the model.\n"
             "  ds = ds.apply(tf.data.experimental.prefetch_to_device(\"/GPU:0\"))  # last";
    case Framework::kJax:
      return "Keep arrays on the device, and start the next batch's copy before this step.\n"
             "  next_batch = jax.device_put(next(batches))";
    default:
      return "Keep data on the device, send less, or copy from pinned memory on another stream.";
  }
}

std::vector<Finding> find_slow_copies(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  const Price price = price_of(losses, Remedy::kCopies);
  if (!price.matters()) return {};

  const LossFacts::Counts& counts = losses.counts;
  const Contributors::Entry worst = losses.contributors[Remedy::kCopies].worst();
  std::string evidence = fmt::format("Most is for {}.", worst.describe());
  if (counts.copied_bytes > 0 && counts.copy_time > Duration()) {
    const auto steps = static_cast<double>(std::max<std::int64_t>(counts.device_steps, 1));
    evidence +=
        fmt::format(" {}{} are copied, at {} a second.", format_bytes(counts.copied_bytes / steps),
                    price.is_per_step ? " a step" : "",
                    format_bytes(counts.copied_bytes / to_microseconds(counts.copy_time) * 1e6));
  }
  Finding finding{.id = "slow-copies",
                  .subject = worst.name,
                  .title = fmt::format("The {} waits {} for copies", inventory.accelerator(),
                                       price.describe(price.lost)),
                  .fix = std::string(fix_for_copies(inventory.framework(), counts)),
                  .evidence = {{evidence + price.explain_saving(), "copies", worst.longest}},
                  .command = "kernels"};
  set_cost(finding, price);
  return {finding};
}

std::vector<Finding> find_device_copies(const Context& context) {
  // Most are a program's ordinary business, and have no general fix.
  constexpr double kCopyingShare = 0.1;
  const auto& losses = context.facts.get<LossFacts>();
  const Price price = price_of(losses, Remedy::kDeviceCopies);
  if (!price.matters(kCopyingShare)) return {};

  const Contributors& contributors = losses.contributors[Remedy::kDeviceCopies];
  const Contributors::Entry worst = contributors.worst();
  Finding finding{
      .id = "device-copies",
      .subject = worst.name,
      .title =
          fmt::format("The {} spends {} on copies within its own memory",
                      context.facts.get<Inventory>().accelerator(), price.describe(price.lost)),
      .fix =
          "The host has no part in these, so prefetching does not help. See which tensors they "
          "move, and whether the program needs a second copy:\n"
          "  opscope ops PATH --by shape",
      .evidence = {{fmt::format("{} is for {}.{}", contributors.worst_part(), worst.describe(),
                                price.explain_saving()),
                    "copies", worst.longest}},
      .command = "kernels"};
  set_cost(finding, price);
  return {finding};
}

}  // namespace

Advisor slow_copies_advisor() { return {.needs = needs<LossFacts>(), .advise = find_slow_copies}; }

Advisor device_copies_advisor() {
  return {.needs = needs<LossFacts>(), .advise = find_device_copies};
}

}  // namespace opscope
