#include "features/steps/rank_facts.h"

#include <algorithm>

#include "derive/activity/activity.h"
#include "derive/activity/host_states.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

using StepsByNumber = std::map<std::int64_t, RankFacts::InStep>;

// `device` is kNone for the host's own exchanges. `hidden` is when other work went on.
StepsByNumber collectives_of(const Selection& selection, std::uint32_t device,
                             const IntervalSet& hidden) {
  const Profile& profile = selection.profile();
  // Members agree on the order in which they issue collectives, not on that in which they run.
  std::vector<std::tuple<Duration, Interval, std::uint32_t>> found;
  for (const Track& track : profile.tracks) {
    if (device == kNone ? !track.on_host() : !track.on_device() || track.device != device) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Kind kind = profile.label_of(track, event).kind;
      const Interval time = track.interval(event);
      if (kind == Kind::kExchange)
        found.emplace_back(time.start, time, issuing_step(profile.steps, time.start));
      if (kind != Kind::kCollective) continue;
      const Origin& origin = track.origin[event];
      found.emplace_back(origin.launch ? profile.interval_of(origin.launch).start : time.start,
                         time, origin.step);
    }
  }
  std::ranges::sort(found);
  StepsByNumber steps;
  for (const auto& [issued, time, step] : found) {
    if (step == kNone || !selection.has_step(step)) continue;
    RankFacts::InStep& in_step = steps[profile.steps[step].number];
    in_step.collectives.push_back(time.length());
    in_step.exposed.push_back(time.length() - hidden.length_within(time));
    in_step.place = selection.place_of(profile.steps[step].time);
  }
  return steps;
}

void compare_step(const std::vector<const RankFacts::InStep*>& step,
                  std::vector<RankFacts::RankSummary>& summaries) {
  for (size_t k = 0; k < step.front()->collectives.size(); ++k) {
    const auto last =
        std::ranges::min_element(step, {}, [&](auto* in) { return in->collectives[k]; });
    for (size_t member = 0; member < step.size(); ++member) {
      const Duration waiting = step[member]->collectives[k] - (*last)->collectives[k];
      summaries[member].communication += step[member]->collectives[k];
      summaries[member].exposed += step[member]->exposed[k];
      summaries[member].waiting += waiting;
      summaries[last - step.begin()].holding_up += std::min(waiting, step[member]->exposed[k]);
    }
  }
  for (size_t member = 0; member < step.size(); ++member) {
    ++summaries[member].steps;
    summaries[member].step += step[member]->place.length();
    summaries[member].longest_step.keep_longer(step[member]->place);
  }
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
  std::vector<RankSummary> all;
  all.reserve(members.size());
  for (const auto& [member, steps] : members) all.push_back({member});
  for (const auto& [number, first] : members.begin()->second) {
    std::vector<const InStep*> step;
    for (const auto& [member, steps] : members) {
      const auto same = steps.find(number);
      if (same != steps.end() && same->second.collectives.size() == first.collectives.size()) {
        step.push_back(&same->second);
      }
    }
    if (step.size() == members.size()) compare_step(step, all);
  }
  if (all.front().steps == 0) return {};
  for (RankSummary& summary : all) {
    summary.holding_up /= std::ssize(all) - 1;
    for (WideDuration* sum : {&summary.step, &summary.communication, &summary.exposed,
                              &summary.waiting, &summary.holding_up}) {
      *sum /= summary.steps;
    }
  }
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
