#include <fmt/format.h>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/steps/pricing.h"
#include "features/steps/steps.h"
#include "import/names/gpu.h"

namespace opscope {
namespace {

std::string_view fix_for_sync(Framework framework, const LossFacts& losses,
                              std::string_view contributor) {
  const LossFacts::Counts& counts = losses.counts;
  if (losses.traits.serves) {
    return "The engine reads each step's tokens before it prepares the next. Let it overlap the "
           "two, "
           "with --async-scheduling in vLLM, or without --disable-overlap-schedule in SGLang.";
  }
  if (waits_for_whole_device(contributor)) {
    return "The program asks for this wait itself, as torch.cuda.synchronize() does. If that is "
           "for "
           "timing, use CUDA events. If it orders streams, let one stream wait for the other.";
  }
  if (framework == Framework::kPyTorch) {
    if (contains(contributor, "copy") && counts.to_host_time * 2 < counts.copy_time) {
      return "Copy from pinned memory, without waiting.\n"
             "  DataLoader(..., pin_memory=True); batch = batch.to(\"cuda\", non_blocking=True)";
    }
    return "Keep values on the GPU, and read back later and less often what the host must have. "
           "This "
           "finds each wait:\n"
           "  torch.cuda.set_sync_debug_mode(\"warn\")  # .item(), .cpu(), print(t), if t:";
  }
  if (framework == Framework::kJax) {
    return "Leave block_until_ready(), float(x) and print(x) out of the loop, or read the values "
           "of an earlier step.\n"
           "  if step % 100 == 0: print(jax.device_get(metrics))";
  }
  if (framework == Framework::kUnknown) {
    return "Queue the next work before waiting for this: give each batch in flight its own stream, "
           "and order streams with cudaStreamWaitEvent.";
  }
  return "Read values back less often: no .numpy() or print in the loop, and several steps a "
         "call.\n"
         "  model.compile(..., steps_per_execution=16)";
}

std::vector<Finding> find_host_sync(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  const Price price = price_of(losses, Remedy::kSync);
  if (!price.matters()) return {};

  const Contributors::Entry worst = losses.contributors[Remedy::kSync].worst();
  const std::string evidence =
      fmt::format("The host waits for it {}, longest in {}. Each time, it then has no work queued.",
                  count_per_step(losses.counts.waits, "time", losses), worst.describe());
  Finding finding{.id = "host-sync",
                  .subject = worst.name,
                  .title = fmt::format("Synchronising leaves the {} idle for {}",
                                       inventory.accelerator(), price.describe(price.lost)),
                  .fix = std::string(fix_for_sync(inventory.framework(), losses, worst.name)),
                  .evidence = {{evidence + price.explain_saving(), "idle", worst.longest}},
                  .command = "steps"};
  set_cost(finding, price);
  return {finding};
}

}  // namespace

Advisor host_sync_advisor() { return {.needs = needs<LossFacts>(), .advise = find_host_sync}; }

}  // namespace opscope
