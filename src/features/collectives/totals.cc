#include "features/collectives/totals.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"

namespace opscope {
namespace {

// Below the first, a collective takes about as long whatever its size. From the second it can fill
// a link.
constexpr double kSmallMessageBytes = 1 << 20;
constexpr double kLargeMessageBytes = 32 << 20;

std::optional<double> bus_rate(const CollectiveType& type, std::optional<double> bytes,
                               WideDuration time) {
  using enum CollectiveKind;
  const bool needs_size = type.kind != kBroadcast && type.kind != kSendRecv;
  if (bytes <= 0 || time <= Duration() || type.kind == kOther || type.kind == kBarrier ||
      (needs_size && type.group_size < 2))
    return std::nullopt;
  const double others = needs_size ? 1 - (1.0 / type.group_size) : 1;
  return bytes.value_or(0) * others * (type.kind == kAllReduce ? 2 : 1) /
         (to_microseconds(time) * 1e-6);
}

void add_collective(const Matching& matching, const Matching::Collective& collective,
                    CollectiveTotals& totals) {
  const std::span<const Matching::Party> parties = matching.parties_of(collective);
  const std::vector<JobFacts::File>& files = matching.job().files;
  const std::string& host = files[parties.front().file].participant.host;
  double bytes = 0;
  WideDuration all{};
  WideDuration exposed{};
  for (const Matching::Party& party : parties) {
    const CollectiveCall& call = matching.call_of(party);
    bytes = std::max(bytes, static_cast<double>(call.bytes));
    all += call.time.length();
    exposed += call.exposed;
    totals.longest.keep_longer(files[party.file].place_of(call));
    totals.crosses_hosts =
        totals.crosses_hosts || (party.file != parties.front().file &&
                                 (host.empty() || files[party.file].participant.host != host));
  }
  // With no size stated, the bytes are those that one member puts in.
  if (totals.type.kind == CollectiveKind::kAllGather &&
      matching.type_of(parties.front()).group_size == 0)
    bytes *= totals.type.group_size;
  ++totals.count;
  totals.bytes = totals.bytes && bytes > 0 ? std::optional(*totals.bytes + bytes) : std::nullopt;
  totals.transfer += collective.transfer;
  totals.waiting += (all / std::ssize(parties)) - collective.transfer;
  totals.exposed += exposed / std::ssize(parties);
  totals.file = parties.front().file;
  if (bytes > 0 && bytes < kSmallMessageBytes) {
    totals.small_transfer += collective.transfer;
    ++totals.small_count;
  } else if (bytes >= kLargeMessageBytes) {
    totals.large_transfer += collective.transfer;
    totals.best_large_rate =
        std::max(totals.best_large_rate, bus_rate(totals.type, bytes, collective.transfer));
  }
}

}  // namespace

std::optional<double> CollectiveTotals::bus_bandwidth() const {
  return bus_rate(type, bytes, transfer);
}

std::vector<CollectiveTotals> collective_totals(const Matching& matching, bool lacks_ranks) {
  std::map<std::pair<CollectiveType, std::uint32_t>, CollectiveTotals> by_type;
  for (const Matching::Collective& each : matching.collectives()) {
    const Matching::Party& last = matching.parties_of(each).front();
    if (each.is_left_out || !matching.call_of(last).is_selected) continue;
    const auto [entry, is_new] = by_type.try_emplace({matching.type_of(last), each.count});
    CollectiveTotals& totals = entry->second;
    if (is_new) {
      CollectiveType& type = totals.type = matching.type_of(last);
      totals.is_shared = each.count > 1;
      if (type.kind == CollectiveKind::kSendRecv) type.group_size = 2;
      if (type.group_size == 0 && totals.is_shared && !lacks_ranks)
        type.group_size = static_cast<std::int32_t>(each.count);
      totals.is_whole = std::cmp_equal(type.group_size, each.count);
    }
    add_collective(matching, each, totals);
  }
  std::vector<CollectiveTotals> all;
  for (auto& [type, totals] : by_type) all.push_back(std::move(totals));
  std::ranges::stable_sort(all, std::greater(), &CollectiveTotals::exposed);
  return all;
}

std::map<std::string, std::map<std::uint32_t, Lateness>> lateness_by_group(
    const Matching& matching) {
  std::map<std::string, std::map<std::uint32_t, Lateness>> groups;
  for (const Matching::Collective& each : matching.collectives()) {
    const Matching::Party& last = matching.parties_of(each).front();
    if (each.count < 2 || !matching.call_of(last).is_selected) continue;
    std::map<std::uint32_t, Lateness>& members = groups[name_of_group(matching.type_of(last))];
    WideDuration all{};
    for (const Matching::Party& party : matching.parties_of(each)) {
      const Duration waiting = matching.call_of(party).time.length() - each.transfer;
      Lateness& own = members[party.member];
      ++own.collectives;
      own.waiting += waiting;
      all += waiting;
    }
    ++members[last.member].times_last;
    members[last.member].waited_for += all / (each.count - 1);
  }
  return groups;
}

std::string name_of_group(const CollectiveType& type) {
  return type.ends ? fmt::format("{} to {}", type.ends->first, type.ends->second) : type.group;
}

}  // namespace opscope
