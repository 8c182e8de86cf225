#include "features/job/matching.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/median.h"
#include "base/text/units.h"

namespace opscope {
namespace {

// Sends and receives stand apart from their group's collectives, as they involve only two members.
struct Channel {
  std::string_view group;
  bool is_pairwise = false;
  std::optional<std::pair<std::int64_t, std::int64_t>> ends;

  auto operator<=>(const Channel&) const = default;
};

Matching::Member member_of(const JobFacts::File& file, std::uint32_t device) {
  return {file.participant, device < file.devices.size() ? file.devices[device] : ""};
}

}  // namespace

Matching::Matching(const JobFacts& job) : job_(job) {
  std::set<Member> all;
  std::vector<std::map<std::uint32_t, std::uint32_t>> member_by_device(job.files.size());
  for (size_t file = 0; file < job.files.size(); ++file) {
    for (const CollectiveCall& call : job.files[file].calls)
      member_by_device[file].try_emplace(call.device);
    for (const auto& [device, id] : member_by_device[file])
      all.insert(member_of(job.files[file], device));
    by_call_.emplace_back(job.files[file].calls.size());
  }
  members_.assign(all.begin(), all.end());

  std::map<Channel, std::map<std::int64_t, Round>> channels;
  for (std::uint32_t index = 0; index < job.files.size(); ++index) {
    const JobFacts::File& file = job.files[index];
    for (auto& [device, id] : member_by_device[index])
      id = static_cast<std::uint32_t>(std::ranges::lower_bound(members_, member_of(file, device)) -
                                      members_.begin());
    std::vector<std::map<std::int64_t, Round>*> by_type;
    for (const CollectiveType& type : file.types)
      by_type.push_back(&channels[{type.group, type.kind == CollectiveKind::kSendRecv, type.ends}]);
    for (std::uint32_t call = 0; call < file.calls.size(); ++call) {
      const CollectiveCall& each = file.calls[call];
      const std::uint32_t member = member_by_device[index][each.device];
      (*by_type[each.type])[each.step][member].push_back({index, call, member});
    }
  }
  for (const auto& [channel, rounds] : channels) {
    std::set<std::uint32_t> members;
    for (const auto& [step, round] : rounds) {
      for (const auto& [member, calls] : round) members.insert(member);
    }
    for (const auto& [step, round] : rounds)
      match(round, members.size(), channel.is_pairwise && !channel.ends);
  }
}

void Matching::match(const Round& round, size_t members, bool is_pairwise) {
  const std::vector<Party>& first = round.begin()->second;
  const auto kind_of = [&](const Party& party) { return type_of(party).kind; };
  const bool agree = round.size() == members && std::ranges::all_of(round, [&](const auto& each) {
                       return std::ranges::equal(each.second, first, {}, kind_of, kind_of);
                     });
  // Among more than two, nothing says who sends to whom. Each call then stands for itself.
  const bool has_no_pairs = is_pairwise && members > 2;
  std::vector<Party> parties;
  if (!agree || has_no_pairs) {
    for (const auto& [member, calls] : round) {
      for (const Party& party : calls) add(parties = {party}, !has_no_pairs);
    }
    return;
  }
  for (size_t k = 0; k < first.size(); ++k) {
    parties.clear();
    for (const auto& [member, calls] : round) parties.push_back(calls[k]);
    add(parties, false);
  }
}

void Matching::add(std::vector<Party>& parties, bool is_left_out) {
  const auto length_of = [&](const Party& party) { return call_of(party).time.length(); };
  std::swap(parties.front(), *std::ranges::min_element(parties, {}, length_of));
  for (const Party& party : parties)
    by_call_[party.file][party.call] = static_cast<std::uint32_t>(collectives_.size());
  collectives_.push_back({static_cast<std::uint32_t>(parties_.size()),
                          static_cast<std::uint32_t>(parties.size()), length_of(parties.front()),
                          is_left_out});
  parties_.insert(parties_.end(), parties.begin(), parties.end());
}

std::vector<Warning> Matching::warnings() const {
  constexpr size_t kMostNamed = 8;
  std::int64_t count = 0;
  std::set<std::int64_t> steps;
  for (const Collective& each : collectives_) {
    const CollectiveCall& call = call_of(parties_[each.first]);
    if (!each.is_left_out || !call.is_selected) continue;
    ++count;
    steps.insert(call.step);
  }
  if (count == 0) return {};
  std::vector<std::string> names;
  for (const std::int64_t step : steps) {
    if (step != CollectiveCall::kInNoStep && names.size() < kMostNamed)
      names.push_back(std::to_string(step));
  }
  const std::string where =
      names.empty()
          ? "outside the steps"
          : fmt::format("in step{} {}{}", names.size() > 1 ? "s" : "", fmt::join(names, ", "),
                        steps.size() > names.size() ? " and elsewhere" : "");
  return {{"unmatched-collectives",
           fmt::format("{} of collectives {} could not be matched across ranks: not every member "
                       "of the group recorded that "
                       "step, or they made different calls in it. They count in no figure of "
                       "waiting or transfer, and a replay keeps their lengths.",
                       count_of(count, "call"), where),
           count}};
}

std::map<std::uint32_t, WideDuration> clock_shifts(const Matching& matching) {
  const std::vector<JobFacts::File>& files = matching.job().files;
  // From one participant to another: how much later the first's clock reads at each common end.
  std::map<std::uint32_t, std::map<std::uint32_t, std::vector<WideDuration>>> leads;
  for (const Matching::Collective& each : matching.collectives()) {
    const auto end_of = [&](const Matching::Party& party) {
      return files[party.file].place_of(matching.call_of(party)).end;
    };
    const Matching::Party hub =
        std::ranges::min(matching.parties_of(each), {}, &Matching::Party::member);
    for (const Matching::Party& party : matching.parties_of(each)) {
      const auto [from, to] =
          std::pair(files[hub.file].participant.number, files[party.file].participant.number);
      if (from == to) continue;
      leads[from][to].push_back(end_of(hub) - end_of(party));
      leads[to][from].push_back(end_of(party) - end_of(hub));
    }
  }
  if (leads.empty()) return {};
  std::map<std::uint32_t, WideDuration> shifts{{leads.begin()->first, {}}};
  WideDuration least{};
  for (std::deque pending{leads.begin()->first}; !pending.empty(); pending.pop_front()) {
    for (auto& [other, differences] : leads[pending.front()]) {
      if (shifts.contains(other)) continue;
      least = std::min(least,
                       shifts[other] = shifts[pending.front()] + median_of(std::move(differences)));
      pending.push_back(other);
    }
  }
  for (auto& [participant, shift] : shifts) shift -= least;
  return shifts;
}

}  // namespace opscope
