#include "features/job/job_replay.h"

#include <algorithm>

namespace opscope {
namespace {

// It works in differences from the recording, so no two ranks' clocks are ever compared.
class JobPlayer {
 public:
  JobPlayer(const Matching& matching, const Skeletons& skeletons, const JobChange& change)
      : matching_(matching),
        skeletons_(skeletons),
        change_(change),
        moves_(matching.collectives().size()),
        is_visited_(moves_.size()) {
    for (const JobFacts::File& file : matching.job().files)
      shed_.emplace_back(change.is_balanced ? file.calls.size() + 1 : 0);
    for (std::uint32_t collective = 0; collective < moves_.size(); ++collective) settle(collective);
  }

  // Of a step's start or end.
  Duration time_of(std::uint32_t file, Skeleton::Moment moment) const {
    Duration recorded = Duration::min();
    for (const Skeleton::Term& term : skeleton_of(file).terms_of(moment))
      recorded = std::max(recorded, term.time);
    const std::vector<CollectiveCall>& calls = matching_.job().files[file].calls;
    const auto later = std::ranges::partition_point(
        calls, [&](const CollectiveCall& call) { return call.time.start < recorded; });
    return time_after_calls(file, moment, later - calls.begin());
  }

 private:
  const Skeleton& skeleton_of(std::uint32_t file) const { return skeletons_.files[file].second; }
  const Skeleton::Arrival& arrival_of(const Matching::Party& party) const {
    return skeleton_of(party.file).arrivals[party.call];
  }

  Duration time_after_calls(std::uint32_t file, Skeleton::Moment moment, size_t calls) const {
    Duration time = Duration::min();
    for (auto [anchor, each] : skeleton_of(file).terms_of(moment)) {
      if (anchor > 0) each += moves_[matching_.collective_of(file, anchor - 1)];
      // Work that a member hands to its peers is also gone from what runs beside the collective.
      if (change_.is_balanced && calls > anchor) each -= shed_[file][calls] - shed_[file][anchor];
      time = std::max(time, each);
    }
    return time;
  }

  // Against the instant at which the transfer began in the recording.
  Duration lateness_of(const Matching::Party& party, const Matching::Collective& collective) const {
    return time_after_calls(party.file, arrival_of(party).moment, party.call) -
           (matching_.call_of(party).time.end - collective.transfer);
  }

  // After all that its members wait for. In a circle, which wrong matches can make, the collective
  // that closes it is taken as recorded.
  void settle(std::uint32_t root) {
    std::vector<std::pair<std::uint32_t, bool>> pending{{root, false}};
    while (!pending.empty()) {
      const auto [id, is_ready] = pending.back();
      pending.pop_back();
      if (is_ready) moves_[id] = move_of(matching_.collectives()[id]);
      if (is_visited_[id]) continue;
      is_visited_[id] = true;
      pending.emplace_back(id, true);
      for (const Matching::Party& party : matching_.parties_of(matching_.collectives()[id])) {
        for (const Skeleton::Term& term :
             skeleton_of(party.file).terms_of(arrival_of(party).moment)) {
          const std::uint32_t earlier =
              term.anchor == 0 ? id : matching_.collective_of(party.file, term.anchor - 1);
          if (!is_visited_[earlier]) pending.emplace_back(earlier, false);
        }
        if (change_.is_balanced && party.call > 0)
          pending.emplace_back(matching_.collective_of(party.file, party.call - 1), false);
      }
    }
  }

  // How much later than recorded it ends.
  Duration move_of(const Matching::Collective& collective) {
    const std::span<const Matching::Party> parties = matching_.parties_of(collective);
    const auto is_excused = [&](const Matching::Party& party) {
      return change_.like_their_peers.contains(party.member);
    };
    const bool has_peers = !std::ranges::all_of(parties, is_excused);
    Duration last = Duration::min();
    WideDuration sum{};
    std::int64_t count = 0;
    double scale = 1;
    for (const Matching::Party& party : parties) {
      const Skeleton::Arrival& arrival = arrival_of(party);
      if (arrival.moment.count == 0 || (has_peers && is_excused(party))) continue;
      const Duration lateness = lateness_of(party, collective);
      last = std::max(last, lateness);
      sum += lateness;
      ++count;
      scale = std::min(scale, arrival.scale);
    }
    // A pipeline's stages arrive at different times by design.
    const bool takes_mean =
        change_.is_balanced && matching_.type_of(parties.front()).kind != CollectiveKind::kSendRecv;
    for (const Matching::Party& party : change_.is_balanced ? parties : parties.first(0)) {
      const bool sheds = takes_mean && count > 0 && arrival_of(party).moment.count > 0;
      const Duration more =
          sheds ? lateness_of(party, collective) - narrow(sum / count) : Duration();
      shed_[party.file][party.call + 1] =
          std::clamp(shed_[party.file][party.call] + more, -kTimeLimit, kTimeLimit);
    }
    if (count == 0) return {};
    if (!collective.is_left_out) scale *= change_.transfer_scale;
    const double move = static_cast<double>((takes_mean ? narrow(sum / count) : last).count()) +
                        (static_cast<double>(collective.transfer.count()) * (scale - 1));
    const auto limit = static_cast<double>(kTimeLimit.count());
    return scale == 1 && !takes_mean
               ? std::clamp(last, -kTimeLimit, kTimeLimit)
               : Duration(static_cast<std::int64_t>(std::clamp(move, -limit, limit)));
  }

  const Matching& matching_;
  const Skeletons& skeletons_;
  const JobChange& change_;
  std::vector<Duration> moves_;
  std::vector<bool> is_visited_;
  std::vector<std::vector<Duration>> shed_;  // By file: the work handed over before each call.
};

// A rank that is made like its peers has their steps.
void adopt_peers_steps(const Matching& matching, const JobChange& change,
                       std::vector<std::vector<Duration>>& lengths) {
  const std::vector<JobFacts::File>& files = matching.job().files;
  std::set<std::uint32_t> excused;
  for (const std::uint32_t member : change.like_their_peers)
    excused.insert(matching.members()[member].participant.number);
  std::map<std::optional<std::int64_t>, std::pair<WideDuration, std::int64_t>> sums;
  for (const bool takes : {false, true}) {
    for (size_t file = 0; file < files.size(); ++file) {
      if (excused.contains(files[file].participant.number) != takes) continue;
      for (size_t step = 0; step < lengths[file].size(); ++step) {
        auto& [sum, count] = sums[files[file].steps[step].number];
        if (takes && count > 0) lengths[file][step] = narrow(sum / count);
        sum += takes ? Duration() : lengths[file][step];
        count += takes ? 0 : 1;
      }
    }
  }
}

}  // namespace

std::vector<std::vector<Duration>> replay_job(const Matching& matching, const Skeletons& skeletons,
                                              const JobChange& change) {
  const JobPlayer player(matching, skeletons, change);
  std::vector<std::vector<Duration>> lengths(skeletons.files.size());
  for (std::uint32_t file = 0; file < lengths.size(); ++file) {
    Duration previous_end = Duration::min();
    for (const Skeleton::StepBounds& step : skeletons.files[file].second.steps) {
      const Duration start = std::max(player.time_of(file, step.start), previous_end);
      previous_end = std::max(player.time_of(file, step.end), start);
      lengths[file].push_back(previous_end - start);
    }
  }
  if (!change.like_their_peers.empty()) adopt_peers_steps(matching, change, lengths);
  return lengths;
}

std::map<std::uint32_t, PathShare> critical_members(const Matching& matching,
                                                    const Skeletons& recorded) {
  const std::vector<JobFacts::File>& files = matching.job().files;
  std::map<std::uint32_t, PathShare> shares;
  if (matching.members().size() < 2) return shares;
  for (std::uint32_t first = 0; first < files.size(); ++first) {
    if (files[first].participant != matching.members().front().participant) continue;
    for (size_t step = 0; step < files[first].steps.size(); ++step) {
      if (!files[first].steps[step].is_selected) continue;
      Matching::Party on{.file = first};
      Skeleton::Moment moment = recorded.files[first].second.steps[step].end;
      WideDuration left = files[first].steps[step].place.length();
      const auto take = [&](WideDuration& share, WideDuration time) {
        time = std::clamp(time, {}, left);
        share += time;
        left -= time;
      };
      for (size_t hops = 0;
           left > Duration() && moment.count > 0 && hops <= matching.collectives().size(); ++hops) {
        const Skeleton::Term term = std::ranges::max(
            recorded.files[on.file].second.terms_of(moment), {}, &Skeleton::Term::time);
        take(shares[on.member].working,
             term.anchor == 0
                 ? left
                 : WideDuration(term.time - files[on.file].calls[term.anchor - 1].time.end));
        if (term.anchor == 0) break;
        const Matching::Collective& met =
            matching.collectives()[matching.collective_of(on.file, term.anchor - 1)];
        on = matching.parties_of(met).front();
        take(shares[on.member].transfer, met.transfer);
        moment = recorded.files[on.file].second.arrivals[on.call].moment;
      }
    }
  }
  return shares;
}

}  // namespace opscope
