#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/collectives/findings/job_prices.h"
#include "features/steps/slow_lines.h"
#include "features/steps/step_facts.h"

namespace opscope {
namespace {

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

// Why a member is late, and what to do about that.
struct LateCause {
  std::string place;  // For the title.
  std::string evidence;
  std::string fix;
};

// How much more it has to do than its peers: in FLOPs where they are known, and else in pieces.
double extra_work(const JobFacts& job, const std::vector<RankSummary>& late) {
  std::array<std::array<double, 3>, 2> sums{};  // Of peers and of the worst: steps, FLOPs, pieces.
  for (const JobFacts::File& file : job.files) {
    const auto is = [&](const RankSummary& each) {
      return each.member.participant == file.participant;
    };
    if (!is(late.front()) && std::ranges::any_of(late, is)) continue;
    auto& [steps, flops, pieces] = sums[is(late.front()) ? 1 : 0];
    steps += static_cast<double>(file.steps.size());
    flops += file.flops;
    pieces += static_cast<double>(file.pieces_of_work);
  }
  const size_t measure = sums[0][1] > 0 ? 1 : 2;
  return sums[0][measure] > 0
             ? (sums[1][measure] / sums[1][0] / (sums[0][measure] / sums[0][0])) - 1
             : 0;
}

// The part of a step in which the worst most exceeds those that wait.
std::pair<Part, WideDuration> largest_excess(const StepFacts& steps,
                                             const std::vector<RankSummary>& late) {
  const RankSummary& worst = late.front();
  std::array<Parts, 2> sums;  // Of those that wait, and of the worst.
  std::array<std::int64_t, 2> counts{};
  for (const StepRow& row : worst.member.device.empty() ? steps.steps : steps.device_steps) {
    const auto is = [&](const RankSummary& each) {
      return each.member == Matching::Member{row.participant, row.device};
    };
    if (!is(worst) && std::ranges::any_of(late, is)) continue;
    sums[is(worst) ? 1 : 0] += row.parts;
    ++counts[is(worst) ? 1 : 0];
  }
  const auto excess = [&](Part part) {
    return sums[1].divided_by(counts[1])[part] - sums[0].divided_by(counts[0])[part];
  };
  const Part part = std::ranges::max(kParts, {}, excess);
  return {part, excess(part)};
}

LateCause diagnose(const JobPrices& job, const std::vector<RankSummary>& late,
                   const std::string& filter) {
  constexpr double kMoreWorkShare = 0.1;
  const Facts& facts = job.context.facts;
  const RankSummary& worst = late.front();
  const auto& python = facts.get<PythonFacts>();
  const SlowLine line = line_that_differs(python, [&](const auto& step) {
    return step.participant == worst.member.participant.number;
  });
  const auto [part, excess] = largest_excess(facts.get<StepFacts>(), late);
  const std::string_view who = late.size() > 1 ? "The worst" : "It";
  if (part == Part::kInput && excess * 3 >= worst.holding_up) {
    return {"",
            fmt::format(" {} waits {} a step longer than the others for input.", who,
                        format_duration(excess)),
            "A faster network would not help. See which stage of its input pipeline is slow:\n  "
            "opscope input PATH " +
                filter};
  }
  if (line.price.lost * 2 > worst.holding_up) {
    return {", at " + python.describe(line.source),
            fmt::format(" {} spends {} more than the others there, in Python.", who,
                        line.price.describe(line.price.lost)),
            "Take that line's work out of the step: do it less often, on another thread, or in "
            "equal parts on all ranks."};
  }
  const std::string look =
      "See where the late one's step goes, beside that of a rank that waits:\n  opscope report "
      "PATH " +
      filter;
  if (excess * 3 < worst.holding_up) return {.fix = "A faster network would not help. " + look};
  const std::string accelerator = facts.get<Inventory>().accelerator();
  if (part != (accelerator.empty() ? Part::kHost : Part::kDeviceCompute)) {
    return {"",
            fmt::format(" {} spends {} a step longer than the others under \"{}\".", who,
                        format_duration(excess), label_of(part, accelerator)),
            "A faster network would not help. " + look};
  }
  const std::string longer = fmt::format(" {} computes for {} a step longer than the others", who,
                                         format_duration(excess));
  if (const double more = extra_work(job.matching.job(), late); more > kMoreWorkShare) {
    return {"", fmt::format("{}, and has {} more work.", longer, format_share(more)),
            "Give the ranks equal work: batches of equal size and length, or a pipeline's layers "
            "split anew."};
  }
  return {"", longer + ", with no more work that the profile shows.",
          "Unless its inputs are larger, that device is slower: check its clocks, its temperature "
          "and what else runs on it. " +
              look};
}

}  // namespace

std::optional<Finding> find_stragglers(const JobPrices& job) {
  const std::vector<RankSummary>& members = job.waits.members;
  const std::vector<RankSummary> late = job.waits.stragglers();
  if (late.empty()) return std::nullopt;
  WideDuration all{};
  Price price;
  for (const RankSummary& summary : members) {
    all += summary.holding_up;
    price.step += summary.step / std::ssize(members);
  }
  JobChange change;
  for (const RankSummary& summary : late) {
    price.lost += summary.holding_up;
    change.like_their_peers.insert(summary.id);
  }
  price.saving = std::min(job.saving(change), price.lost);
  const auto [name, filter] =
      name_members(late, members.front().member.participant == members.back().member.participant);
  LateCause cause = diagnose(job, late, filter);
  std::string saving = price.explain_saving();
  // Where every host is slow, some rank is still the last.
  const Skeletons& fast_hosts = job.context.facts.get<JobSkeletons>().fast_hosts;
  if (price.saving * 2 < price.lost && fast_hosts.files.size() == job.matching.job().files.size()) {
    if (const WideDuration on_all = job.saving({}, &fast_hosts); on_all * 2 >= price.lost) {
      const WideDuration on_late = std::exchange(price.saving, std::min(on_all, price.lost));
      saving = fmt::format(
          " But the other ranks' hosts are nearly as slow, so bringing the late up to them would "
          "save only {}. Faster hosts on all ranks would save {}.",
          price.describe(on_late), price.describe(price.saving));
      cause.place += ", but every host is slow";
      cause.fix =
          "A faster network would not help. Make the host faster on every rank: see that each has "
          "cores of its own, "
          "and launch less, as CUDA graphs do. This shows where its time goes:\n  opscope steps "
          "PATH " +
          filter;
    }
  }
  Finding finding{
      .id = "straggler",
      .subject = name,
      .title =
          fmt::format("The others wait {} for {}{}", price.describe(price.lost), name, cause.place),
      .fix = std::move(cause.fix),
      .evidence = {{fmt::format("{} collectives last, and {} {} of all waiting in them.{}{}",
                                late.size() > 1 ? "They join" : "It joins",
                                late.size() > 1 ? "cause" : "causes",
                                format_share(share(price.lost, all)), cause.evidence, saving),
                    "ranks", late.front().longest_step}},
      .command = "collectives"};
  set_cost(finding, price);
  return finding;
}

}  // namespace opscope
