#include "features/placement/tables.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"
#include "features/entries_by.h"
#include "features/placement/op_sites.h"
#include "features/placement/transfers.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

using enum Unit;

TableSchema variables_schema() {
  return {"variables",
          "Each variable, its shards on one device taken together",
          {{"name", kText, "Without /part_N. In an XSpace, the op that looks it up or updates it"},
           {"host", kText, "Its machine"},
           {"device", kText, "Its device"},
           {"memory", kText, "host or device"},
           {"allocator", kText, "The allocator that holds it"},
           {"kind", kText, "reference or resource"},
           {"access", kText, "sparse if it is only ever indexed, else dense"},
           {"dtype", kText, "Its data type"},
           {"shape", kText, "Its shards' shapes, joined"},
           {"shards", kCount, "Its shards in the file"},
           {"requested_bytes", kBytes, "Its size"},
           {"allocated_bytes", kBytes, "What the allocator handed out for it"},
           {"gathered_bytes", kBytes, "What lookups take from it in a step"}}};
}

TableSchema shards_schema() {
  return {"shards",
          "Each shard of the variables that are cut",
          {{"variable", kText, "Its parent"},
           {"name", kText, "Its own name"},
           {"host", kText, "Its machine"},
           {"device", kText, "Its device"},
           {"allocator", kText, "The allocator that holds it"},
           {"shape", kText, "Its shape"},
           {"requested_bytes", kBytes, "Its size"},
           {"allocated_bytes", kBytes, "What the allocator handed out for it"}}};
}

TableSchema op_placement_schema() {
  return {
      "op_placement",
      "Each op's device",
      {{"name", kText, "The op"},
       {"type", kText, "The kind of op"},
       {"host", kText, "Its machine"},
       {"device", kText, "Where it computes; null if the file cannot tell"},
       {"basis", kText, "fallback, recorded, input, only_device, host_work, kernels or allocator"},
       {"self_us", kMicroseconds, "Its time on that device"}}};
}

TableSchema transfers_schema() {
  return {"transfers",
          "The tensors that cross between devices",
          {{"tensor", kText, "The op that made it, or else the op that copied it"},
           {"from_host", kText, "Its machine"},
           {"from_device", kText, "Its device"},
           {"to_host", kText, "The machine that it goes to"},
           {"to_device", kText, "The device that it goes to"},
           {"count", kCount, "Times that it crossed"},
           {"bytes", kBytes, "Their size, in all"},
           {"total_us", kMicroseconds, "Their time, where a GPU recorded the copies"},
           {"fallback", kText, "The op at either end that fell back to the CPU"}}};
}

TableSchema by_device_schema() {
  return {"by_device",
          "What each device holds and runs",
          {{"host", kText, "Its machine"},
           {"device", kText, "The device; null for all whose device is unknown"},
           {"ops", kCount, "Distinct ops"},
           {"fallbacks", kCount, "Those that fell back to it"},
           {"variables", kCount, "Variables, each shard counting as one"},
           {"variable_bytes", kBytes, "Their size, as far as it is known"}}};
}

Cell access_of(Variable::Access access) {
  constexpr std::array kNames{"", "sparse", "dense"};
  return text_or_null(kNames[static_cast<size_t>(access)]);
}

// An XSpace names no variable, but an op that works on one runs where the variable is.
void add_variables_by_op(const OpSites& sites, Table& table) {
  for (const bool sparse : {true, false}) {
    for (const auto& [op, totals] : sites.ops) {
      if (!(sparse ? names::kLookupOps : names::kUpdateOps).has(op.type)) continue;
      const std::string_view memory = memory_of(Variable(), op.site);
      table.rows.push_back({op.name, text_or_null(op.site.host), text_or_null(op.site.device),
                            text_or_null(memory), Cell(), "resource", sparse ? "sparse" : "dense"});
      table.rows.back().resize(table.schema.columns.size());
    }
  }
}

void add_variable(const VariableKey& key, const ShardedVariable& variable, Table& variables,
                  Table& shards) {
  const Variable& first = variable.first();
  const Cell host = text_or_null(key.site.host);
  const Cell device = text_or_null(key.site.device);
  variables.rows.push_back(
      {key.name, host, device, text_or_null(memory_of(first, key.site)),
       text_or_null(first.allocator), first.is_resource ? "resource" : "reference",
       access_of(variable.access()), text_or_null(first.dtype),
       text_or_null(shape_text(variable.shape())), variable.shards.size(),
       variable.requested_bytes(), variable.allocated_bytes(), variable.gathered_bytes()});
  if (!variable.is_cut()) return;
  for (const auto& [number, shard] : variable.shards) {
    shards.rows.push_back({key.name, shard.name, host, device, text_or_null(shard.allocator),
                           text_or_null(shape_text(shard.shape)), shard.requested_bytes,
                           shard.allocated_bytes});
  }
}

Table op_placement_table(const OpSites& sites) {
  const auto sorted = entries_by(sites.ops, [](const PlacedOp& op, const OpSites::Totals& totals) {
    return std::tuple(totals.basis != Basis::kFallback, op.site.device.empty(), -totals.self);
  });
  Table table{op_placement_schema()};
  for (const auto& [op, totals] : sorted) {
    const bool is_timed = totals.basis > Basis::kAllocator;
    table.rows.push_back({op.name, text_or_null(op.type), text_or_null(op.site.host),
                          text_or_null(op.site.device), text_or_null(name_of(totals.basis)),
                          is_timed ? Cell(totals.self) : Cell()});
  }
  return table;
}

Table transfers_table(const Transfers& transfers) {
  // What is unknown comes last.
  const auto sorted = entries_by(transfers.routes, [](const Route&, const auto& totals) {
    return std::pair(-totals.time.value_or(WideDuration(-1)), -totals.bytes.value_or(-1));
  });
  Table table{transfers_schema()};
  for (const auto& [route, totals] : sorted) {
    table.rows.push_back({text_or_null(route.tensor), text_or_null(route.from.host),
                          text_or_null(route.from.device), text_or_null(route.to.host),
                          text_or_null(route.to.device), totals.count, totals.bytes, totals.time,
                          text_or_null(totals.fallback)});
  }
  return table;
}

Table by_device_table(const VariableFacts& variables, const OpSites& sites) {
  struct Totals {
    std::int64_t ops = 0;
    std::int64_t fallbacks = 0;
    std::int64_t variables = 0;
    std::int64_t bytes = 0;
  };
  std::map<std::pair<bool, Site>, Totals> devices;
  for (const auto& [op, totals] : sites.ops) {
    Totals& device = devices[{op.site.device.empty(), op.site}];
    ++device.ops;
    device.fallbacks += totals.basis == Basis::kFallback ? 1 : 0;
  }
  for (const auto& [key, variable] : variables.variables) {
    Totals& device = devices[{key.site.device.empty(), key.site}];
    device.variables += std::ssize(variable.shards);
    device.bytes = std::min(device.bytes + variable.size_bytes(), kMostBytes);
  }
  Table table{by_device_schema()};
  const bool has_ops = !sites.ops.empty();
  for (const auto& [key, totals] : devices) {
    table.rows.push_back({text_or_null(key.second.host), text_or_null(key.second.device),
                          has_ops ? Cell(totals.ops) : Cell(),
                          has_ops ? Cell(totals.fallbacks) : Cell(),
                          variables.variables.empty() ? Cell() : Cell(totals.variables),
                          totals.bytes > 0 ? Cell(totals.bytes) : Cell()});
  }
  return table;
}

}  // namespace

std::vector<TableSchema> placement_schemas() {
  return {variables_schema(), shards_schema(), op_placement_schema(), transfers_schema(),
          by_device_schema()};
}

std::vector<Table> placement_tables(const Facts& facts) {
  const auto& known = facts.get<VariableFacts>();
  const auto& sites = facts.get<OpSites>();
  Table variables{variables_schema()};
  Table shards{shards_schema()};
  for (const auto* entry : known.ranked())
    add_variable(entry->first, entry->second, variables, shards);
  if (known.variables.empty()) add_variables_by_op(sites, variables);
  return {std::move(variables), std::move(shards), op_placement_table(sites),
          transfers_table(facts.get<Transfers>()), by_device_table(known, sites)};
}

}  // namespace opscope
