#include "features/steps/rank_waits.h"

#include <algorithm>
#include <map>
#include <set>

#include "features/steps/pricing.h"
#include "features/steps/usual_steps.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

// Some rank is always last. One is to blame when it causes this many times its share of the
// waiting, and those that do cause most of it.
constexpr double kStragglerFactor = 1.5;
constexpr double kStragglersShare = 0.6;

using Summaries = std::vector<RankSummary>;  // By member.

// By step number, for the selected steps that every member has.
std::map<std::int64_t, Summaries> common_steps(const Matching& matching) {
  const std::vector<Matching::Member>& members = matching.members();
  std::map<std::uint32_t, std::map<std::int64_t, Place>> by_participant;
  for (const JobFacts::File& file : matching.job().files) {
    for (const JobFacts::StepRow& step : file.steps) {
      if (step.number && step.is_selected)
        by_participant[file.participant.number][*step.number] = step.place;
    }
  }
  std::map<std::int64_t, Summaries> steps;
  for (const auto& [number, first] : by_participant[members.front().participant.number]) {
    Summaries sums;
    for (const Matching::Member& member : members) {
      const auto& own = by_participant[member.participant.number];
      if (!own.contains(number)) break;
      sums.push_back({.step = own.at(number).length(), .longest_step = own.at(number)});
    }
    if (sums.size() == members.size()) steps[number] = std::move(sums);
  }
  return steps;
}

void add_waits(const Matching& matching, std::map<std::int64_t, Summaries>& steps) {
  std::set<std::int64_t> with_calls;
  for (const Matching::Collective& each : matching.collectives()) {
    const Matching::Party& last = matching.parties_of(each).front();
    const auto step = steps.find(matching.call_of(last).step);
    if (step == steps.end()) continue;
    // With no names for the groups, one mismatch puts all of the step in doubt.
    if (each.is_left_out && matching.type_of(last).group.empty()) {
      steps.erase(step);
      continue;
    }
    with_calls.insert(step->first);
    for (const Matching::Party& party : matching.parties_of(each)) {
      const CollectiveCall& call = matching.call_of(party);
      const Duration waiting = call.time.length() - each.transfer;
      RankSummary& sum = step->second[party.member];
      sum.communication += call.time.length();
      sum.exposed += call.exposed;
      sum.waiting += waiting;
      step->second[last.member].holding_up += std::min(waiting, call.exposed);
    }
  }
  std::erase_if(steps, [&](const auto& step) { return !with_calls.contains(step.first); });
}

}  // namespace

RankWaits RankWaits::of(const Matching& matching) {
  const std::vector<Matching::Member>& members = matching.members();
  if (members.size() < 2) return {};
  constexpr std::array kTimes{&RankSummary::step, &RankSummary::communication,
                              &RankSummary::exposed, &RankSummary::waiting,
                              &RankSummary::holding_up};
  std::map<std::int64_t, Summaries> steps = common_steps(matching);
  add_waits(matching, steps);
  std::vector<StepCost> waiting;
  RankWaits waits;
  for (const auto& [number, sums] : steps) {
    waits.steps.push_back(number);
    waiting.emplace_back();
    for (const RankSummary& sum : sums) {
      waiting.back().cost += sum.holding_up;
      waiting.back().length += sum.step;
    }
  }
  // Ranks take unequal times to start their profilers.
  const auto [first, last] = without_odd_ends(waiting);
  const auto usual = std::span(waits.steps).subspan(first, last - first);
  waits.steps = std::vector(usual.begin(), usual.end());
  for (std::uint32_t id = 0; id < members.size() && !waits.steps.empty(); ++id) {
    RankSummary mean{.member = members[id], .id = id, .steps = std::ssize(waits.steps)};
    for (const std::int64_t number : waits.steps) {
      const RankSummary& sum = steps[number][id];
      for (const auto field : kTimes) mean.*field += sum.*field;
      mean.longest_step.keep_longer(sum.longest_step);
    }
    for (const auto field : kTimes) mean.*field /= mean.steps;
    mean.holding_up /= std::ssize(members) - 1;
    waits.members.push_back(std::move(mean));
  }
  return waits;
}

std::vector<RankSummary> RankWaits::stragglers() const {
  std::vector<RankSummary> all = members;
  const auto sum = [&](WideDuration RankSummary::* field) {
    WideDuration total{};
    for (const RankSummary& each : all) total += each.*field;
    return total;
  };
  const auto count = std::ssize(all);
  const WideDuration waiting = sum(&RankSummary::holding_up);
  const WideDuration step = sum(&RankSummary::step) / std::max<std::int64_t>(count, 1);
  std::erase_if(all, [&](const auto& each) {
    return share(each.holding_up * count, waiting) < kStragglerFactor;
  });
  const WideDuration caused = sum(&RankSummary::holding_up);
  if (share(caused, waiting) < kStragglersShare || !Price{caused, caused, step}.matters())
    return {};
  std::ranges::stable_sort(all, std::greater(), &RankSummary::holding_up);
  return all;
}

TableSchema ranks_schema() {
  return {"ranks",
          "Who waits for whom in collectives, as means over the steps that all have",
          {{"host", Unit::kText, "Its machine"},
           {"rank", Unit::kId, "Its rank"},
           {"device", Unit::kText, "Its device"},
           {"steps", Unit::kCount, "The steps compared"},
           {"step_us", Unit::kMicroseconds, "Its step"},
           {"communication_us", Unit::kMicroseconds, "Its time in collectives"},
           {"exposed_us", Unit::kMicroseconds, "The part of that with no computation beside it"},
           {"waiting_us", Unit::kMicroseconds, "The part of that spent waiting for a later rank"},
           {"holding_up_us", Unit::kMicroseconds, "How long each other rank stands idle for it"}}};
}

Table ranks_table(const RankWaits& waits) {
  std::vector<RankSummary> summaries = waits.members;
  std::ranges::stable_sort(summaries, std::greater(), &RankSummary::holding_up);
  Table table{ranks_schema()};
  for (const RankSummary& each : summaries) {
    const Participant& participant = each.member.participant;
    table.rows.push_back({text_or_null(participant.host), participant.rank,
                          text_or_null(each.member.device), each.steps, each.step,
                          each.communication, each.exposed, each.waiting, each.holding_up});
  }
  return table;
}

}  // namespace opscope
