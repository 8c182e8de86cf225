#include "features/collectives/collectives.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/units.h"
#include "features/collectives/totals.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

TableSchema collectives_schema() {
  return {"collectives",
          "The collectives by kind, group and data type, the most exposed first",
          {{"kind", Unit::kText,
            "all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, send_recv, barrier or "
            "other"},
           {"group", Unit::kText,
            "Its process group's name and ranks, or a sender's and its receiver's"},
           {"group_size", Unit::kCount, "Its members"},
           {"dtype", Unit::kText, "What it sends"},
           {"count", Unit::kCount, "Collectives, each once however many ranks take part"},
           {"bytes", Unit::kBytes, "Their whole buffers: the larger of input and output"},
           {"transfer_us", Unit::kMicroseconds, "Each one's time on the rank where it is shortest"},
           {"waiting_us", Unit::kMicroseconds,
            "The rest of their time, on the mean rank; null with one rank's file"},
           {"exposed_us", Unit::kMicroseconds, "The part of both with no computation beside it"},
           {"bus_gigabytes_per_second", Unit::kNumber,
            "Their bus bandwidth during the transfer, as in nccl-tests"}}};
}

TableSchema group_waits_schema() {
  return {"group_waits",
          "Who waits for whom in each group, those that are waited for the longest first",
          {{"group", Unit::kText, "As in collectives"},
           {"host", Unit::kText, "A member's machine"},
           {"rank", Unit::kId, "Its rank"},
           {"device", Unit::kText, "Its device"},
           {"last_share", Unit::kShare, "The share of the group's collectives that it joins last"},
           {"waited_for_us", Unit::kMicroseconds, "How long each other member waits in those"},
           {"waited_for_share", Unit::kShare, "That as a share of all waiting in the group"},
           {"waiting_us", Unit::kMicroseconds, "How long it waits itself"}}};
}

TableSchema wait_map_schema() {
  return {"wait_map",
          "Each member's waiting, with its collectives in order and in up to 100 parts",
          {{"host", Unit::kText, "Its machine"},
           {"rank", Unit::kId, "Its rank"},
           {"device", Unit::kText, "Its device"},
           {"part", Unit::kId, "From 0"},
           {"count", Unit::kCount, "The collectives in that part"},
           {"waiting_us", Unit::kMicroseconds, "How long it waits in them"},
           {"kind", Unit::kText, "That of the longest"},
           {"file", Unit::kId, "Its file"},
           {"start_us", Unit::kMicroseconds, "Its start"},
           {"end_us", Unit::kMicroseconds, "Its end"}}};
}

Table wait_map_table(const Matching& matching) {
  constexpr size_t kMostCells = 20'000;
  std::vector<std::vector<Matching::Party>> calls(matching.members().size());
  for (const Matching::Collective& each : matching.collectives()) {
    for (const Matching::Party& party : matching.parties_of(each)) {
      if (each.count > 1 && matching.call_of(party).is_selected)
        calls[party.member].push_back(party);
    }
  }
  Table table{wait_map_schema()};
  for (std::vector<Matching::Party>& own : calls) {
    std::ranges::sort(
        own, {}, [](const Matching::Party& party) { return std::pair(party.file, party.call); });
    const size_t parts =
        std::min(own.size(), std::clamp<size_t>(kMostCells / calls.size(), 10, 100));
    for (size_t part = 0; part < parts; ++part) {
      const size_t first = part * own.size() / parts;
      const auto some = std::span(own).subspan(first, ((part + 1) * own.size() / parts) - first);
      const auto length_of = [&](const Matching::Party& party) {
        return matching.call_of(party).time.length();
      };
      WideDuration waiting{};
      for (const Matching::Party& party : some)
        waiting += length_of(party) -
                   matching.collectives()[matching.collective_of(party.file, party.call)].transfer;
      const Matching::Party longest = std::ranges::max(some, {}, length_of);
      const Place place = matching.job().files[longest.file].place_of(matching.call_of(longest));
      const auto& [participant, device] = matching.members()[longest.member];
      table.rows.push_back({text_or_null(participant.host), participant.rank, text_or_null(device),
                            part, some.size(), waiting, name_of(matching.type_of(longest).kind),
                            place.file, place.start, place.end});
    }
  }
  return table;
}

void gather_collectives(const Selection& selection, RowEvents& rows) {
  const auto& all = selection.shared<CollectiveCalls>();
  for (size_t index = 0; index < all.calls.size(); ++index) {
    const CollectiveType& type = all.types[all.calls[index].type];
    if (all.calls[index].is_selected)
      rows.add(all.events[index], all.calls[index].type,
               [&] { return Row{name_of(type.kind), name_of_group(type), type.dtype}; });
  }
}

Table collectives_table(const std::vector<CollectiveTotals>& all) {
  Table table{collectives_schema()};
  for (const CollectiveTotals& each : all) {
    const std::optional<double> rate = each.bus_bandwidth();
    table.rows.push_back(
        {name_of(each.type.kind), text_or_null(name_of_group(each.type)),
         each.type.group_size > 0 ? Cell(std::int64_t{each.type.group_size}) : Cell(),
         text_or_null(each.type.dtype), each.count,
         each.bytes ? Cell(std::llround(std::min(*each.bytes, 0x1p62))) : Cell(), each.transfer,
         each.is_shared ? Cell(each.waiting) : Cell(), each.exposed,
         rate ? Cell(*rate / 1e9) : Cell()});
  }
  return table;
}

Table group_waits_table(const Matching& matching) {
  std::vector<std::pair<WideDuration, Row>> rows;
  for (const auto& [group, members] : lateness_by_group(matching)) {
    WideDuration all{};
    for (const auto& [id, each] : members) all += each.waited_for;
    for (const auto& [id, each] : members) {
      const auto& [participant, device] = matching.members()[id];
      rows.push_back({-each.waited_for,
                      {text_or_null(group), text_or_null(participant.host), participant.rank,
                       text_or_null(device),
                       static_cast<double>(each.times_last) / static_cast<double>(each.collectives),
                       each.waited_for, share(each.waited_for, all), each.waiting}});
    }
  }
  std::ranges::stable_sort(rows, {}, &std::pair<WideDuration, Row>::first);
  Table table{group_waits_schema()};
  for (auto& [order, row] : rows) table.rows.push_back(std::move(row));
  return table;
}

std::string summarise_collectives(const Matching& matching) {
  WideDuration transfer{};
  WideDuration waiting{};
  WideDuration exposed{};
  bool is_shared = false;
  for (const Matching::Collective& each : matching.collectives()) {
    for (const Matching::Party& party : matching.parties_of(each)) {
      const CollectiveCall& call = matching.call_of(party);
      if (each.is_left_out || !call.is_selected) continue;
      transfer += each.transfer;
      waiting += call.time.length() - each.transfer;
      exposed += call.exposed;
      is_shared = is_shared || each.count > 1;
    }
  }
  const auto mean = [&](WideDuration sum) {
    return format_duration(sum / std::ssize(matching.members()));
  };
  if (!is_shared) {
    return fmt::format(
        "Collectives take {}, and nothing is computed during {} of that. With one member's file, "
        "waiting for the others cannot be told from transfer.",
        mean(transfer), mean(exposed));
  }
  return fmt::format(
      "Collectives take {} on the mean rank: {} of transfer, and {} of waiting for a later rank. "
      "Nothing is computed during {} of that.",
      mean(transfer + waiting), mean(transfer), mean(waiting), mean(exposed));
}

Result present_collectives(const Context& context) {
  const Matching matching(context.facts.get<JobFacts>());
  const std::vector<CollectiveTotals> totals = collective_totals(matching, lacks_ranks(context));
  Result result{
      .tables = {collectives_table(totals), group_waits_table(matching), wait_map_table(matching)},
      .warnings = matching.warnings(),
      .layout = {run_heading(context)}};
  if (totals.empty()) {
    result.layout.emplace_back(Paragraph{"These steps have no collectives that could be counted."});
    return result;
  }
  result.layout.insert(result.layout.end(),
                       {Paragraph{summarise_collectives(matching), Paragraph::Style::kStrong},
                        TableView{.table = "collectives",
                                  .columns = {{"kind", "kind"},
                                              {"group", "group", kIfVaries},
                                              {"group_size", "ranks"},
                                              {"dtype", "type", kIfRoom},
                                              {"count", "count"},
                                              {"bytes", "bytes"},
                                              {"transfer_us", "transfer"},
                                              {"waiting_us", "waiting"},
                                              {"exposed_us", "exposed"},
                                              {"bus_gigabytes_per_second", "bus GB/s"}}},
                        TableView{"Who is waited for",
                                  "group_waits",
                                  {{"group", "group", kIfVaries},
                                   {"host", "host", kIfVaries},
                                   {"rank", "rank", kIfVaries},
                                   {"device", "device", kIfVaries},
                                   {"last_share", "comes last"},
                                   {"waiting_us", "waits"},
                                   {"waited_for_us", "is waited for"},
                                   {"waited_for_share", "share"},
                                   {"waited_for_share", "", kAsBar}}}});
  if (std::ranges::any_of(
          totals, [](const CollectiveTotals& each) { return each.is_shared && !each.is_whole; })) {
    result.layout.emplace_back(
        Paragraph{"Some members' files are missing. Waiting for those counts as transfer here.",
                  Paragraph::Style::kQuiet});
  }
  return result;
}

}  // namespace

bool lacks_ranks(const Context& context) {
  const Filter& filter = context.request.filter;
  return context.run.missing_ranks > 0 || !filter.ranks.empty() || !filter.hosts.empty() ||
         !filter.devices.empty();
}

Analysis collectives_analysis() {
  return {
      .name = "collectives",
      .summary = "What does communication cost, and who waits for whom?",
      .tables = {collectives_schema(), group_waits_schema(), wait_map_schema()},
      .uses_match = false,
      .needs = [](const Options&) { return needs<JobFacts>(); },
      .present = present_collectives,
      .advisors = {communication_advisor()},
      .links = {{"collectives", {"collectives"}, {"kind", "group", "dtype"}, gather_collectives}},
      .has_data =
          [](const Profile& profile) {
            return has_label(profile, {Kind::kCollective, Kind::kExchange});
          }};
}

}  // namespace opscope
