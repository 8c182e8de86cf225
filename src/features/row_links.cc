#include "features/row_links.h"

#include <fmt/format.h>

#include "features/ops/implied_executions.h"

namespace opscope {

std::string row_id(const Row& key) {
  std::uint64_t hash = 0;
  for (const Cell& cell : key) {
    const std::optional<double> number = cell.number();
    const std::string text = number           ? fmt::format("{}", *number)
                             : cell.is_null() ? ""
                                              : format_cell(cell, Unit::kText);
    hash = mix_bits(hash + Hash{}(text));
  }
  return fmt::format("{:012x}", hash >> 16);
}

void for_each_op_above(const Profile& profile, const Origin& origin,
                       const std::function<void(OpId)>& visit) {
  visit(origin.op);
  if (!has_recorded_execution(profile, origin)) return;
  const Track& thread = profile.tracks[origin.execution.track];
  for (EventIndex up = origin.execution.index; up != kNone; up = thread.parent[up]) {
    if (const OpId op = profile.label_of(thread, up).op; op != kNone) visit(op);
  }
}

RowLink link_to_op(std::vector<std::string> tables, const std::string& column, bool by_rank) {
  const auto gather = [by_rank](const Selection& selection, RowEvents& rows) {
    const Profile& profile = selection.profile();
    for_each_counted(selection, [&](const Track& track, EventRef event) {
      const OpId op = track.on_host() ? profile.label_of(event).op : track.origin[event.index].op;
      if (op == kNone) return;
      const std::string_view name = profile.strings[profile.ops[op].name];
      rows.add(event, op, [&] { return by_rank ? Row{profile.rank, name} : Row{name}; });
    });
  };
  return {by_rank ? "op of a rank" : "op",
          std::move(tables),
          by_rank ? std::vector<std::string>{"rank", column} : std::vector{column},
          gather,
          "",
          true};
}

}  // namespace opscope
