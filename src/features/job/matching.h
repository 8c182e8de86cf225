#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/warning.h"
#include "features/job/job_facts.h"

namespace opscope {

// Finds each collective's calls on all its members: by their order within a process group and step.
// A collective ends everywhere at about the same time. So the member on which it is shortest came
// last, and the others waited for the difference. No clocks are compared.
class Matching {
 public:
  // A device that takes part in collectives, or a host that has none.
  struct Member {
    Participant participant;
    std::string device;

    auto operator<=>(const Member&) const = default;
  };

  struct Party {
    std::uint32_t file = 0;  // Its index in JobFacts.
    std::uint32_t call = 0;
    std::uint32_t member = 0;
  };

  struct Collective {
    std::uint32_t first = 0;  // Its parties, with the one that came last first.
    std::uint32_t count = 0;
    Duration transfer{};
    bool is_left_out = false;  // It is one member's call, and the others' do not go with it.
  };

  explicit Matching(const JobFacts& job);

  const JobFacts& job() const { return job_; }
  const std::vector<Member>& members() const { return members_; }  // In order.
  const std::vector<Collective>& collectives() const { return collectives_; }
  std::span<const Party> parties_of(const Collective& each) const {
    return std::span(parties_).subspan(each.first, each.count);
  }
  const CollectiveCall& call_of(const Party& party) const {
    return job_.files[party.file].calls[party.call];
  }
  const CollectiveType& type_of(const Party& party) const {
    return job_.files[party.file].types[call_of(party).type];
  }
  std::uint32_t collective_of(std::uint32_t file, std::uint32_t call) const {
    return by_call_[file][call];
  }

  // What was left out of the selected steps, and why.
  std::vector<Warning> warnings() const;

 private:
  // One group's calls in one step, by member.
  using Round = std::map<std::uint32_t, std::vector<Party>>;

  void match(const Round& round, std::size_t members, bool is_pairwise);
  void add(std::vector<Party>& parties, bool is_left_out);

  const JobFacts& job_;
  std::vector<Member> members_;
  std::vector<Party> parties_;
  std::vector<Collective> collectives_;
  std::vector<std::vector<std::uint32_t>> by_call_;
};

// What to add to each participant's times to put them all on one axis, on which matched
// collectives end together. It has only those that collectives join to the first, and starts at 0.
std::map<std::uint32_t, WideDuration> clock_shifts(const Matching& matching);

}  // namespace opscope
