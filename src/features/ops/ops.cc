#include "features/ops/ops.h"

#include <algorithm>
#include <array>

#include "features/entries_by.h"
#include "features/inventory.h"
#include "features/ops/op_groups.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

std::string scope_of(std::string_view name) {
  // A JAX primitive's parameters can hold slashes of their own.
  if (name.ends_with(']')) name = name.substr(0, name.rfind('['));
  const size_t slash = name.rfind('/');
  return std::string(slash == std::string_view::npos || slash == 0 ? "(top level)"
                                                                   : name.substr(0, slash));
}

OpKey group_of(const OpKey& op, std::string_view by) {
  if (op.name == kNoOp) return op;
  if (by == "type") return {op.side, op.type.empty() ? op.name : op.type, op.type};
  if (by == "scope") return {op.side, scope_of(op.name), ""};
  return op;
}

TableView view_of(Side side, const std::string& by, const Table& table) {
  const size_t name = table.schema.index_of("name");
  const size_t type = table.schema.index_of("type");
  const bool types_add_nothing = std::ranges::all_of(
      table.rows, [&](const Row& row) { return row[type].is_null() || row[type] == row[name]; });
  TableView view{side == Side::kDevice ? "On the device" : "On the host",
                 "ops",
                 {{"name", by == "name" ? "op" : by},
                  {"count", "count"},
                  {"total_us", "total", kIfRoom},
                  {"self_us", "self"},
                  {"self_share", "share"},
                  {"self_share", "", kAsBar}},
                 "side",
                 std::string(name_of(side))};
  if (!types_add_nothing && by != "shape")
    view.columns.insert(view.columns.begin() + 1, {"type", "type", kIfRoom});
  return view;
}

bool groups_executions(std::string_view by) { return by == "shape" || by == "source"; }

std::string_view how_to_record(std::string_view by) {
  if (by == "shape") {
    return "This profile holds no shapes. `opscope record` records them, and so does PyTorch "
           "with record_shapes=True.";
  }
  return "This profile holds no source lines. PyTorch records them with with_stack=True, and JAX "
         "in its .xplane.pb; TensorFlow's ops have none.";
}

Result present_ops(const Context& context) {
  const std::string by = *kOpsBy.in(context.request.options);
  const OpGroups* groups = groups_executions(by) ? &context.facts.get<OpGroups>() : nullptr;
  if (by == "scope" && context.facts.get<OpGroups>().has_any)
    groups = &context.facts.get<OpGroups>();
  Table table = groups != nullptr ? ops_table(groups->groups, "name")
                                  : ops_table(context.facts.get<OpFacts>(), by);
  Result result{.layout = {run_heading(context), view_of(Side::kDevice, by, table),
                           view_of(Side::kHost, by, table), FindingList{}}};
  if (table.rows.empty()) {
    result.layout.emplace_back(Paragraph{
        context.request.filter == Filter()
            ? "This profile holds no ops. TensorFlow records them from host_tracer_level=1, and "
              "PyTorch with ProfilerActivity.CPU."
            : "No op passes the filters."});
  }
  if (groups != nullptr && !groups->has_any) {
    result.layout.emplace_back(Paragraph{std::string(how_to_record(by))});
  }
  result.tables.push_back(std::move(table));
  return result;
}

// On a device, an op's row holds the work of the ops inside it too.
void gather_ops(const Selection& selection, std::string_view by, size_t columns, RowEvents& rows) {
  if (by != "name" && by != "type" && gather_groups(selection, by, rows)) return;
  const Profile& profile = selection.profile();
  for_each_counted(selection, [&](const Track& track, EventRef event) {
    const Side side = track.on_host() ? Side::kHost : Side::kDevice;
    const auto add = [&](OpId op) {
      if (!selection.matches_op(op)) return;
      rows.add(event, (std::uint64_t{op} * 2) + (track.on_host() ? 1 : 0), [&] {
        Row key = group_of(OpKey::of(profile, side, op), by).cells();
        key.resize(columns);
        return key;
      });
    };
    if (track.on_host())
      add(profile.label_of(event).op);
    else
      for_each_op_above(profile, track.origin[event.index], add);
  });
}

std::vector<RowLink> op_links() {
  std::vector<RowLink> links;
  const auto add = [&](const std::string& name, const std::string& by,
                       std::vector<std::string> tables, std::vector<std::string> key) {
    const auto gather = [by, columns = key.size()](const Selection& selection, RowEvents& rows) {
      gather_ops(selection, by, columns, rows);
    };
    links.push_back({name + " by " + by, std::move(tables), std::move(key), gather, by});
  };
  const std::vector<std::string> whole{"side", "name", "type"};
  add("ops", "name", {"ops", "top_ops"}, whole);
  add("ops", "type", {"ops", "top_types"}, whole);
  for (const char* by : {"scope", "shape", "source"}) add("ops", by, {"ops"}, whole);
  for (const char* by : {"name", "type"}) add("changes", by, {"op_changes"}, {"side", "name"});
  return links;
}

}  // namespace

TableSchema ops_schema() {
  return {"ops",
          "Time by op, on the host and on the devices",
          {{"side", Unit::kText, "host or device"},
           {"name", Unit::kText, "The op, or the group that --by asks for"},
           {"type", Unit::kText, "The kind of op"},
           {"count", Unit::kCount, "Executions of the op, not kernels"},
           {"total_us", Unit::kMicroseconds, "Its time with that of the ops inside it"},
           {"self_us", Unit::kMicroseconds, "Its time without theirs"},
           {"self_share", Unit::kShare, "Its share of the self time in its side's rows"},
           {"pipeline_us", Unit::kMicroseconds,
            "The part of a host's self time that ran for the input pipeline"}}};
}

Table ops_table(const OpFacts& facts, std::string_view by) {
  std::map<OpKey, OpTotals> groups;
  std::array<WideDuration, 2> side_totals{};
  for (const auto& [op, totals] : facts.ops) {
    if (by != "name") groups[group_of(op, by)] += totals;
    side_totals[static_cast<size_t>(op.side)] += totals.self;
  }
  const auto sorted =
      entries_by(by == "name" ? facts.ops : groups, [](const OpKey& op, const OpTotals& totals) {
        return std::tuple(op.side, -totals.self, -totals.total);
      });
  Table table{ops_schema()};
  for (const auto& [op, totals] : sorted) {
    table.rows.push_back({name_of(op.side), op.name, text_or_null(op.type), totals.count,
                          totals.total, totals.self,
                          share(totals.self, side_totals[static_cast<size_t>(op.side)]),
                          op.side == Side::kHost ? totals.pipeline_self : Cell()});
  }
  return table;
}

Analysis ops_analysis() {
  return {.name = "ops",
          .summary = "Which ops take the time?",
          .options = {kOpsBy},
          .tables = {ops_schema()},
          .needs =
              [](const Options& options) {
                if (kOpsBy.in(options) == "scope") return needs<OpFacts, OpGroups>();
                return groups_executions(*kOpsBy.in(options)) ? needs<OpGroups>()
                                                              : needs<OpFacts>();
              },
          .present = present_ops,
          .links = op_links()};
}

}  // namespace opscope
