#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/steps/pricing.h"
#include "features/steps/rank_facts.h"
#include "features/steps/slow_lines.h"
#include "features/steps/steps.h"
#include "import/names/kernel_kinds.h"

namespace opscope {
namespace {

using RankSummary = RankFacts::RankSummary;

// "rank 1", "ranks 0 and 6" or "GPU:1"; and the filter that selects the first.
std::pair<std::string, std::string> name_members(const std::vector<RankSummary>& late,
                                                 bool is_one_process) {
  constexpr size_t kMostNamed = 8;
  const Participant& first = late.front().member.participant;
  const bool are_ranks = !is_one_process && first.rank && late.size() > 1;
  std::vector<std::string> names;
  for (const RankSummary& each : std::span(late).first(std::min(late.size(), kMostNamed))) {
    const Participant& participant = each.member.participant;
    names.push_back(is_one_process ? each.member.device
                    : are_ranks    ? std::to_string(participant.rank.value_or(0))
                                   : participant.describe());
  }
  if (late.size() > kMostNamed) names.push_back(fmt::format("{} more", late.size() - kMostNamed));
  const std::string last = names.back();
  names.pop_back();
  return {(are_ranks ? "ranks " : "") + (names.empty() ? last : join(names, ", ") + " and " + last),
          is_one_process ? "--devices " + late.front().member.device
          : first.rank   ? fmt::format("--ranks {}", *first.rank)
                         : "--hosts " + shell_quote(first.host)};
}

// What the member does for longer than those that wait. Empty if nothing accounts for much.
std::string what_it_does(const Context& context, const std::vector<RankSummary>& late) {
  const RankSummary& worst = late.front();
  std::array<Parts, 2> sums;  // Of those that wait, and of the worst.
  std::array<std::int64_t, 2> counts{};
  const auto& steps = context.facts.get<StepFacts>();
  for (const StepRow& row : worst.member.device.empty() ? steps.steps : steps.device_steps) {
    const auto is = [&](const RankSummary& each) {
      return each.member == RankFacts::Member{row.participant, row.device};
    };
    if (!is(worst) && std::ranges::any_of(late, is)) continue;
    sums[is(worst) ? 1 : 0] += row.parts;
    ++counts[is(worst) ? 1 : 0];
  }
  const auto excess = [&](Part part) {
    return sums[1].divided_by(counts[1])[part] - sums[0].divided_by(counts[0])[part];
  };
  const Part part = std::ranges::max(kParts, {}, excess);
  if (excess(part) * 3 < worst.holding_up) return "";
  return fmt::format(" {} has {} a step more than the others of \"{}\".",
                     late.size() > 1 ? "The worst" : "It", format_duration(excess(part)),
                     label_of(part, context.facts.get<Inventory>().accelerator()));
}

std::optional<Finding> find_stragglers(const Context& context,
                                       const std::vector<RankSummary>& summaries) {
  const std::vector<RankSummary> late = stragglers_among(summaries);
  if (late.empty()) return std::nullopt;
  WideDuration all{};
  Price price;
  for (const RankSummary& summary : summaries) {
    all += summary.holding_up;
    price.step += summary.step / std::ssize(summaries);
  }
  for (const RankSummary& summary : late) price.saving = price.lost += summary.holding_up;
  const auto [name, filter] = name_members(
      late, summaries.front().member.participant == summaries.back().member.participant);
  const auto& python = context.facts.get<PythonFacts>();
  const SlowLine line = line_that_differs(python, [&](const auto& step) {
    return step.participant == late.front().member.participant.number;
  });
  const bool has_line = line.price.lost * 2 > late.front().holding_up;
  Finding finding{
      .id = "straggler",
      .subject = name,
      .title = fmt::format("The others wait {} for {}{}", price.describe(price.lost), name,
                           has_line ? ", at " + python.describe(line.source) : ""),
      .fix = has_line ? "Take that line's work out of the step: do it less often, on another "
                        "thread, or in equal parts on all ranks."
                      : "A faster network would not help. See where the late one's step goes, "
                        "beside that of a "
                        "rank that waits:\n  opscope report PATH " +
                            filter,
      .evidence = {{fmt::format("{} collectives last, and {} {} of all waiting in them.",
                                late.size() > 1 ? "They join" : "It joins",
                                late.size() > 1 ? "cause" : "causes",
                                format_share(share(price.lost, all))) +
                        (has_line
                             ? fmt::format(" It spends {} more than the others there, in Python.",
                                           line.price.describe(line.price.lost))
                             : what_it_does(context, late)),
                    "ranks", late.front().longest_step}},
      .command = "steps"};
  set_cost(finding, price);
  return finding;
}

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

std::vector<Finding> find_communication(const Context& context) {
  const auto& losses = context.facts.get<LossFacts>();
  const std::vector<RankSummary> summaries = context.facts.get<RankFacts>().summaries();
  Price price = price_of(losses, Remedy::kCommunication);
  WideDuration waiting{};  // On the mean member, which never waits for itself.
  for (const RankSummary& summary : summaries)
    waiting += summary.holding_up * (std::ssize(summaries) - 1) / std::ssize(summaries);
  std::vector<Finding> findings;
  if (std::optional<Finding> straggler = find_stragglers(context, summaries)) {
    price.lost -= waiting;
    price.saving = std::max(price.saving - std::exchange(waiting, {}), WideDuration());
    findings.push_back(std::move(*straggler));
  }
  if (!price.matters()) return findings;

  const Contributors& contributors = losses.contributors[Remedy::kCommunication];
  const Contributors::Entry worst = contributors.worst();
  std::string evidence = fmt::format("Nothing is computed meanwhile. {} is in {}.",
                                     contributors.worst_part(), worst.describe());
  std::string fix(fix_for_communication(context.facts.get<Inventory>().framework(),
                                        collective_kind_in(worst.name), losses));
  if (waiting * 2 > price.lost) {
    evidence += fmt::format(" {} of it is waiting for whichever rank comes last.",
                            format_share(std::min(share(waiting, price.lost), 1.0)));
    fix =
        "A faster network would not help, and no one rank is to blame. Give the ranks equal work "
        "in "
        "each step, such as sequences of like length, or exchange less often.";
  } else if (context.run.missing_ranks > 0) {
    evidence += " Without the other ranks' files, waiting for them cannot be told from transfer.";
  }
  Finding finding{
      .id = "exposed-communication",
      .subject = worst.name,
      .title = fmt::format("Communication holds up the work for {}", price.describe(price.lost)),
      .fix = std::move(fix),
      .evidence = {{evidence + price.explain_saving(), "steps", worst.longest}},
      .command = "steps"};
  set_cost(finding, price);
  findings.push_back(std::move(finding));
  return findings;
}

}  // namespace

Advisor communication_advisor() {
  return {.needs = needs<LossFacts, RankFacts, StepFacts, PythonFacts>(),
          .advise = find_communication};
}

}  // namespace opscope
