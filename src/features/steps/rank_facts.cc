#include "features/steps/rank_facts.h"

#include <algorithm>

#include "derive/activity/activity.h"
#include "derive/activity/host_states.h"
#include "features/steps/pricing.h"
#include "features/steps/usual_steps.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

// Some rank is always last. One is to blame when it causes this many times its share of the
// waiting, and those that do cause most of it.
constexpr double kStragglerFactor = 1.5;
constexpr double kStragglersShare = 0.6;

using StepsByNumber = std::map<std::int64_t, RankFacts::InStep>;

// Older files name the group only on the op around the launch.
RankFacts::Group group_of(const Profile& profile, EventRef work) {
  constexpr int kFurthest = 4;
  const Track& track = profile.tracks[work.track];
  const Label* label = &profile.label_of(work);
  EventRef up = track.on_device() ? track.origin[work.index].launch : EventRef();
  for (int hops = 0; label->group == 0 && up.index != kNone && hops < kFurthest; ++hops) {
    label = &profile.label_of(up);
    up.index = profile.tracks[up.track].parent[up.index];
  }
  return {std::string(profile.strings[label->group]),
          label->group != 0 && label->work.collective == CollectiveKind::kSendRecv};
}

// `device` is kNone for the host's own exchanges. `hidden` is when other work went on.
StepsByNumber collectives_of(const Selection& selection, std::uint32_t device,
                             const IntervalSet& hidden) {
  const Profile& profile = selection.profile();
  // Members agree on the order in which they issue collectives, not on that in which they run.
  std::vector<std::tuple<Duration, EventRef, std::uint32_t>> found;
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (device == kNone ? !track.on_host() : !track.on_device() || track.device != device) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Kind kind = profile.label_of(track, event).kind;
      const Interval time = track.interval(event);
      if (kind == Kind::kExchange)
        found.emplace_back(time.start, EventRef{id, event},
                           issuing_step(profile.steps, time.start));
      if (kind != Kind::kCollective) continue;
      const Origin& origin = track.origin[event];
      found.emplace_back(origin.launch ? profile.interval_of(origin.launch).start : time.start,
                         EventRef{id, event}, origin.step);
    }
  }
  std::ranges::sort(found);
  StepsByNumber steps;
  for (const auto& [issued, event, step] : found) {
    if (step == kNone || !selection.has_step(step)) continue;
    RankFacts::InStep& in_step = steps[profile.steps[step].number];
    const Interval time = profile.interval_of(event);
    in_step.groups[group_of(profile, event)].push_back(
        {time.length(), time.length() - hidden.length_within(time)});
    in_step.place = selection.place_of(profile.steps[step].time);
  }
  return steps;
}

using Summaries = std::vector<RankFacts::RankSummary>;  // By member.

// Nothing if the step's collectives cannot be matched.
std::optional<Summaries> compare_step(const std::vector<const RankFacts::InStep*>& step) {
  using Party = std::pair<size_t, const std::vector<RankFacts::Collective>*>;
  Summaries sums(step.size());
  std::map<RankFacts::Group, std::vector<Party>> groups;
  for (size_t member = 0; member < step.size(); ++member) {
    sums[member].longest_step = step[member]->place;
    for (const auto& [group, collectives] : step[member]->groups) {
      groups[group].emplace_back(member, &collectives);
      for (const RankFacts::Collective& each : collectives) {
        sums[member].communication += each.time;
        sums[member].exposed += each.exposed;
      }
    }
  }
  for (const auto& [group, parties] : groups) {
    const size_t count = parties.front().second->size();
    const bool agree = std::ranges::all_of(
        parties, [&](const Party& party) { return party.second->size() == count; });
    if (group.name.empty() && (!agree || parties.size() < step.size())) return std::nullopt;
    if (!agree || (group.is_pairwise && parties.size() > 2)) continue;
    for (size_t k = 0; k < count; ++k) {
      const Party& last = *std::ranges::min_element(
          parties, {}, [&](const Party& party) { return (*party.second)[k].time; });
      for (const auto& [member, collectives] : parties) {
        const Duration waiting = (*collectives)[k].time - (*last.second)[k].time;
        sums[member].waiting += waiting;
        sums[last.first].holding_up += std::min(waiting, (*collectives)[k].exposed);
      }
    }
  }
  return sums;
}

}  // namespace

RankFacts RankFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto& activity = selection.shared<Activity>();
  RankFacts facts;
  for (const Activity::OnDevice& device : activity.devices) {
    if (device.communication.empty()) continue;
    facts.members[{Participant::of(profile), profile.devices[device.device].name}] =
        collectives_of(selection, device.device, device.compute);
  }
  if (facts.members.empty() && !activity.exchange.empty()) {
    facts.members[{Participant::of(profile), ""}] =
        collectives_of(selection, kNone, selection.shared<HostStates>().running());
  }
  return facts;
}

void RankFacts::merge(RankFacts&& other) { merge_values(members, std::move(other.members)); }

std::vector<RankFacts::RankSummary> RankFacts::summaries() const {
  if (members.size() < 2) return {};
  constexpr std::array kTimes{&RankSummary::step, &RankSummary::communication,
                              &RankSummary::exposed, &RankSummary::waiting,
                              &RankSummary::holding_up};
  std::vector<Summaries> steps;
  std::vector<StepCost> waiting;
  for (const auto& [number, first] : members.begin()->second) {
    std::vector<const InStep*> step;
    for (const auto& [member, own] : members) {
      if (const auto same = own.find(number); same != own.end()) step.push_back(&same->second);
    }
    std::optional<Summaries> sums =
        step.size() == members.size() ? compare_step(step) : std::nullopt;
    if (!sums) continue;
    waiting.emplace_back();
    for (const RankSummary& sum : *sums) {
      waiting.back().cost += sum.holding_up;
      waiting.back().length += sum.longest_step.length();
    }
    steps.push_back(std::move(*sums));
  }
  // Ranks take unequal times to start their profilers.
  const auto [first, last] = without_odd_ends(waiting);
  const auto count = static_cast<std::int64_t>(last - first);
  if (count == 0) return {};
  Summaries all;
  for (const auto& [member, own] : members) {
    RankSummary mean{.member = member, .steps = count};
    for (size_t step = first; step < last; ++step) {
      RankSummary& sum = steps[step][all.size()];
      sum.step = sum.longest_step.length();
      for (const auto field : kTimes) mean.*field += sum.*field;
      mean.longest_step.keep_longer(sum.longest_step);
    }
    for (const auto field : kTimes) mean.*field /= count;
    mean.holding_up /= std::ssize(members) - 1;
    all.push_back(std::move(mean));
  }
  return all;
}

std::vector<RankFacts::RankSummary> stragglers_among(std::vector<RankFacts::RankSummary> all) {
  const auto sum = [&](WideDuration RankFacts::RankSummary::* field) {
    WideDuration total{};
    for (const RankFacts::RankSummary& each : all) total += each.*field;
    return total;
  };
  const auto members = std::ssize(all);
  const WideDuration waiting = sum(&RankFacts::RankSummary::holding_up);
  const WideDuration step = sum(&RankFacts::RankSummary::step) / std::max<std::int64_t>(members, 1);
  std::erase_if(all, [&](const auto& each) {
    return share(each.holding_up * members, waiting) < kStragglerFactor;
  });
  const WideDuration caused = sum(&RankFacts::RankSummary::holding_up);
  if (share(caused, waiting) < kStragglersShare || !Price{caused, caused, step}.matters())
    return {};
  std::ranges::stable_sort(all, std::greater(), &RankFacts::RankSummary::holding_up);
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

Table ranks_table(const RankFacts& facts) {
  std::vector<RankFacts::RankSummary> summaries = facts.summaries();
  std::ranges::stable_sort(summaries, std::greater(), &RankFacts::RankSummary::holding_up);
  Table table{ranks_schema()};
  for (const RankFacts::RankSummary& each : summaries) {
    const Participant& participant = each.member.participant;
    table.rows.push_back({text_or_null(participant.host), participant.rank,
                          text_or_null(each.member.device), each.steps, each.step,
                          each.communication, each.exposed, each.waiting, each.holding_up});
  }
  return table;
}

}  // namespace opscope
