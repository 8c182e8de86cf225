#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/steps/pricing.h"
#include "features/steps/rank_facts.h"
#include "features/steps/steps.h"

namespace opscope {
namespace {

// Some rank is always last. One is to blame when it causes this much of all the waiting.
constexpr double kStragglerShare = 0.8;

std::optional<Finding> find_straggler(const RankFacts& ranks, const StepSummary& summary) {
  const std::vector<RankFacts::RankSummary> summaries = ranks.summaries();
  if (summaries.empty()) return std::nullopt;
  WideDuration all{};
  for (const RankFacts::RankSummary& summary : summaries) all += summary.holding_up;
  const auto last = std::ranges::max_element(summaries, {}, &RankFacts::RankSummary::holding_up);
  if (share(last->holding_up, all) < kStragglerShare ||
      share(last->holding_up, summary.duration()) < kLeastCostShare) {
    return std::nullopt;
  }
  const Participant& participant = last->member.participant;
  const bool is_one_process =
      summaries.front().member.participant == summaries.back().member.participant;
  const std::string name = is_one_process ? last->member.device : participant.describe();
  const std::string filter = is_one_process     ? "--devices " + name
                             : participant.rank ? fmt::format("--ranks {}", *participant.rank)
                                                : "--hosts " + shell_quote(participant.host);
  Finding finding{
      .id = "straggler",
      .subject = name,
      .title = fmt::format("The others wait {} for {}", per_step(last->holding_up, summary), name),
      .fix = fmt::format(
          "See what it does that the others do not: larger batches, logging or checkpoints, a "
          "slower disk, or a throttled device. Then spread that work evenly.\n"
          "  opscope report PATH {}",
          filter),
      .evidence = {{fmt::format("It joins collectives last, and causes {} of all waiting in them.",
                                format_share(share(last->holding_up, all))),
                    "ranks", last->longest_step}},
      .command = "steps"};
  set_cost(finding, last->holding_up, summary);
  return finding;
}

std::string_view fix_for_communication(Framework framework) {
  switch (framework) {
    case Framework::kPyTorch:
      return "Exchange less, or less often: compress gradients, or accumulate several batches "
             "under model.no_sync(). Start other collectives early, with async_op=True.\n"
             "  model.register_comm_hook(None, default_hooks.fp16_compress_hook)";
    case Framework::kTensorFlow:
      return "Send gradients in packs, so that the first travel while the last are computed; or "
             "raise the batch size on each replica.\n"
             "  tf.distribute.experimental.CommunicationOptions(bytes_per_pack=32 << 20)";
    case Framework::kJax:
      return "Raise the batch size on each device, or let XLA overlap collectives with work.\n"
             "  XLA_FLAGS=--xla_gpu_enable_latency_hiding_scheduler=true";
    default:
      return "Raise the batch size on each worker, or exchange gradients less often.";
  }
}

std::vector<Finding> find_communication(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  const auto& ranks = context.facts.get<RankFacts>();
  const StepSummary summary = context.facts.get<StepFacts>().summary();
  Price price = price_of(losses, Remedy::kCommunication, summary, Over::kAllSteps);
  std::vector<Finding> findings;
  if (std::optional<Finding> straggler = find_straggler(ranks, summary)) {
    // All members but the straggler spend that long in collectives.
    const auto members = std::ssize(ranks.members);
    price.lost -= *straggler->cost * (members - 1) / members;
    price.saving -= *straggler->cost * (members - 1) / members;
    findings.push_back(std::move(*straggler));
  }
  if (share(price.saving, summary.duration()) < kLeastCostShare) return findings;

  const Contributors::Entry worst = losses.contributors[Remedy::kCommunication].worst();
  const std::string evidence =
      fmt::format("Nothing is computed meanwhile. Most is in {}.", worst.describe());
  Finding finding{
      .id = "exposed-communication",
      .subject = worst.name,
      .title = fmt::format("Communication holds up the work for {}", per_step(price.lost, summary)),
      .fix = std::string(fix_for_communication(inventory.framework())),
      .evidence = {{evidence + explain_saving(price, summary), "steps", worst.longest}},
      .command = "steps"};
  set_cost(finding, price.saving, summary);
  findings.push_back(std::move(finding));
  return findings;
}

}  // namespace

Advisor communication_advisor() {
  return {.needs = needs<StepFacts, LossFacts, RankFacts>(), .advise = find_communication};
}

}  // namespace opscope
