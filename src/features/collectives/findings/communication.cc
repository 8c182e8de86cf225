#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/collectives/collectives.h"
#include "features/collectives/findings/job_prices.h"
#include "features/collectives/totals.h"
#include "features/python/python_facts.h"
#include "features/steps/step_facts.h"
#include "import/names/device_peaks.h"
#include "import/names/kernel_kinds.h"

namespace opscope {
namespace {

std::string_view fix_for_pytorch(CollectiveKind kind, const LossFacts& losses) {
  using enum CollectiveKind;
  const LossFacts::Traits& traits = losses.traits;
  if (kind == kAllReduce && traits.trains && traits.is_data_parallel) {
    return losses.counts.float32_all_reduce_time * 2 > losses.counts.all_reduce_time
               ? "Send the gradients in 16 bits, or less often: accumulate several batches under "
                 "model.no_sync().\n"
                 "  model.register_comm_hook(None, default_hooks.fp16_compress_hook)"
               : "Exchange gradients less often: raise each rank's batch size, or accumulate "
                 "several batches.\n"
                 "  with model.no_sync(): loss.backward()  # for all but the last";
  }
  if ((kind == kAllGather || kind == kReduceScatter) && traits.is_sharded) {
    return "Raise each rank's batch size, so that a layer computes for as long as the next one's "
           "weights "
           "travel. If memory allows, gather them once a step.\n"
           "  fully_shard(layer, reshard_after_forward=False)";
  }
  if (kind == kAllToAll) {
    return "Split the batch in two, and compute one half while the other's all-to-all runs. Or "
           "send "
           "less, in a smaller data type.";
  }
  if (kind == kSendRecv) {
    return "If these join a pipeline's stages, more micro-batches keep each stage busy. Otherwise "
           "start "
           "them earlier, and wait only where the data is used.";
  }
  if (traits.serves || !traits.trains) {
    return "A forward pass that is split over devices pays for this in every layer. If the model "
           "fits on "
           "fewer, run more replicas on fewer devices each.";
  }
  return "Start the collective earlier and wait only where its result is used, or raise each "
         "rank's "
         "batch size.\n  work = dist.all_reduce(tensor, async_op=True)  # likewise the others";
}

std::string_view fix_for_communication(Framework framework, CollectiveKind kind,
                                       const LossFacts& losses) {
  switch (framework) {
    case Framework::kPyTorch:
      return fix_for_pytorch(kind, losses);
    case Framework::kTensorFlow:
      if (kind != CollectiveKind::kAllReduce && kind != CollectiveKind::kOther) break;
      return "Send gradients in packs, so that the first travel while the last are computed; or "
             "raise the batch size on each replica.\n"
             "  tf.distribute.experimental.CommunicationOptions(bytes_per_pack=32 << 20)";
    case Framework::kJax:
      return "Raise the batch size on each device, or shard the arrays so that less of them "
             "crosses devices.";
    default:
      break;
  }
  return "Raise the batch size on each worker, or exchange data less often.";
}

// A row of large collectives whose best is far below what its links, or a like group's, can carry.
std::optional<Finding> find_slow_links(const JobPrices& job,
                                       const std::vector<CollectiveTotals>& totals, Price price) {
  constexpr double kSlowShare = 0.25;
  constexpr double kUsualShare = 0.6;  // Of a link's rate, which sound collectives reach.
  std::map<std::pair<CollectiveKind, std::int32_t>, double> best_of_kind;
  WideDuration all{};
  for (const CollectiveTotals& each : totals) {
    double& best = best_of_kind[{each.type.kind, each.type.group_size}];
    if (each.is_whole && each.crosses_hosts)
      best = std::max(best, each.best_large_rate.value_or(0));
    all += each.transfer;
  }
  for (const CollectiveTotals& each : totals) {
    if (!each.is_whole || !each.best_large_rate) continue;
    const double link =
        each.crosses_hosts
            ? 0
            : link_bytes_per_second(job.matching.job().files[each.file].model).value_or(0);
    const double within_reach = each.crosses_hosts
                                    ? best_of_kind[{each.type.kind, each.type.group_size}]
                                    : kUsualShare * link;
    if (*each.best_large_rate >= kSlowShare * std::max(link, within_reach)) continue;
    const double part =
        share(each.large_transfer, all) * (1 - (*each.best_large_rate / within_reach));
    price.saving = price.lost = std::min(job.saving({.transfer_scale = 1 - part}), price.lost);
    if (!price.matters()) continue;
    const std::string group = name_of_group(each.type);
    Finding finding{
        .id = "slow-links",
        .subject = group.empty() ? std::string(name_of(each.type.kind)) : group,
        .title = fmt::format("Slow links cost about {}", price.describe(price.lost)),
        .fix = each.crosses_hosts ? "See which transport this group uses, and test its links alone "
                                    "with nccl-tests.\n  export NCCL_DEBUG=INFO"
                                  : "See that these GPUs reach each other by NVLink, and that "
                                    "NCCL_P2P_DISABLE is not set.\n  nvidia-smi topo -m",
        .estimated = true,
        .evidence = {{fmt::format("The best large {}{} reaches {:.3g} GB/s, with all its members "
                                  "there. {} {:.3g} GB/s.",
                                  name_of(each.type.kind),
                                  group.empty() ? "" : " of group " + group,
                                  *each.best_large_rate / 1e9,
                                  each.crosses_hosts ? "A group of the same size reaches"
                                                     : "Between these GPUs, NVLink carries",
                                  std::max(link, within_reach) / 1e9),
                      "collectives", each.longest}},
        .command = "collectives"};
    set_cost(finding, price);
    return finding;
  }
  return std::nullopt;
}

// Empty unless most of the transfer is that of many messages which are too small to fill a link.
std::string describe_small_messages(const std::vector<CollectiveTotals>& totals,
                                    const LossFacts& losses) {
  constexpr std::int64_t kManyInAStep = 20;
  WideDuration all{};
  WideDuration small{};
  std::int64_t count = 0;
  for (const CollectiveTotals& each : totals) {
    all += each.transfer;
    // With one rank's file, a small message's time may all be waiting.
    if (!each.is_shared) continue;
    small += each.small_transfer;
    count += each.small_count;
  }
  const std::uint32_t first = losses.steps.front().participant;
  const auto steps = std::ranges::count(losses.steps, first, &LossFacts::StepLoss::participant);
  if (small * 2 <= all || count < kManyInAStep * steps) return "";
  return fmt::format(
      " {} of the transfer is in messages of under 1 MiB, {} a step, whose time is mostly latency.",
      format_share(share(small, all)), format_count(count / steps));
}

std::vector<Finding> find_communication(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const JobPrices job(context);
  const std::vector<RankSummary>& members = job.waits.members;
  Price price = price_of(losses, Remedy::kCommunication);
  WideDuration waiting{};  // On the mean member, which never waits for itself.
  for (const RankSummary& summary : members)
    waiting += summary.holding_up * (std::ssize(members) - 1) / std::ssize(members);
  std::vector<Finding> findings;
  if (std::optional<Finding> straggler = find_stragglers(job)) {
    price.lost -= std::exchange(waiting, {});
    findings.push_back(std::move(*straggler));
  }
  const bool mostly_waits = waiting * 2 > price.lost;
  if (!members.empty())
    price.saving = std::min(
        job.saving({.transfer_scale = mostly_waits ? 1.0 : 0.0, .is_balanced = mostly_waits}),
        price.lost);
  if (!price.matters()) return findings;
  const std::vector<CollectiveTotals> totals =
      collective_totals(job.matching, lacks_ranks(context));
  if (std::optional<Finding> slow =
          mostly_waits || members.empty() ? std::nullopt : find_slow_links(job, totals, price)) {
    findings.push_back(std::move(*slow));
    return findings;
  }

  const Contributors& contributors = losses.contributors[Remedy::kCommunication];
  const Contributors::Entry worst = contributors.worst();
  std::string evidence = fmt::format("Nothing is computed meanwhile. {} is in {}.",
                                     contributors.worst_part(), worst.describe());
  const CollectiveKind kind = collective_kind_in(worst.name);
  std::string fix(fix_for_communication(context.facts.get<Inventory>().framework(), kind, losses));
  if (mostly_waits) {
    evidence += fmt::format(" {} of it is waiting for whichever rank comes last.",
                            format_share(std::min(share(waiting, price.lost), 1.0)));
    if (kind != CollectiveKind::kSendRecv) {
      fix =
          "A faster network would not help, and no one rank is to blame. Give the ranks equal work "
          "in "
          "each step, such as sequences of like length, or exchange less often.";
    }
  } else if (const std::string small = describe_small_messages(totals, losses);
             !small.empty() && !losses.traits.serves) {
    evidence += small;
    fix = losses.traits.is_data_parallel
              ? "More bandwidth would not help. Send fewer, larger buckets.\n  "
                "DistributedDataParallel(model, bucket_cap_mb=100)"
          : losses.traits.is_sharded ? "More bandwidth would not help. Shard whole blocks, and not "
                                       "each of their layers, so that each gathers more at once."
                                     : "More bandwidth would not help. Join the small tensors into "
                                       "one buffer, and send that once.";
  } else if (context.run.missing_ranks > 0) {
    evidence += " Without the other ranks' files, waiting for them cannot be told from transfer.";
  }
  Finding finding{
      .id = "exposed-communication",
      .subject = worst.name,
      .title = fmt::format("Communication holds up the work for {}", price.describe(price.lost)),
      .fix = std::move(fix),
      .evidence = {{evidence + price.explain_saving(), "steps", worst.longest}},
      .command = "collectives"};
  set_cost(finding, price);
  findings.push_back(std::move(finding));
  return findings;
}

}  // namespace

Advisor communication_advisor() {
  return {.needs = needs<LossFacts, JobFacts, JobSkeletons, StepFacts, PythonFacts>(),
          .advise = find_communication,
          .also_in = {"steps"}};
}

}  // namespace opscope
