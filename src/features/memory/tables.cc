#include "features/memory/tables.h"

#include <algorithm>

#include "import/names/allocators.h"
#include "result/table_list.h"

namespace opscope {
namespace {

using enum Unit;

// Every table starts with the columns that name an allocator.
TableSchema schema_of(std::string name, std::string summary, const std::vector<Column>& own) {
  TableSchema schema{std::move(name),
                     std::move(summary),
                     {{"host", kText, "Its machine"},
                      {"rank", kId, "Its rank"},
                      {"allocator", kText, "The framework's name for it"}}};
  schema.columns.insert(schema.columns.end(), own.begin(), own.end());
  return schema;
}

void add_row(Table& table, const AllocatorKey& key, std::initializer_list<Cell> own) {
  Row& row = table.rows.emplace_back();
  row.reserve(table.schema.columns.size());
  row.insert(row.end(), {text_or_null(key.host), key.rank, key.name});
  row.insert(row.end(), own);
}

TableSchema allocators_schema() {
  return schema_of(
      "allocators", "Each allocator's peak and limit",
      {{"device", kText, "Whose memory it hands out"},
       {"memory", kText, "host or device"},
       {"peak_bytes", kBytes, "The most in use during the capture; in a log, at the failure"},
       {"peak_at_us", kMicroseconds, "When, since the first event of its host or rank"},
       {"lifetime_peak_bytes", kBytes, "Its own record since the program began"},
       {"capacity_bytes", kBytes, "Its limit"},
       {"peak_share", kShare, "The peak as a share of that"},
       {"reserved_bytes", kBytes, "The most that its pool held, in use or not"},
       {"rounding_bytes", kBytes,
        "Allocated less requested bytes at the peak, where both are known"},
       {"fragmentation_share", kShare,
        "Of its pool's free bytes at the peak, those outside the largest block"},
       {"growth_bytes", kBytes, "The median rise of the floor from one step to the next"},
       {"allocations", kCount, "Allocations during the capture"},
       {"estimated", kFlag,
        "Whether its use is worked out from tensors, for lack of allocations"}});
}

TableSchema holdings_schema(std::string name, std::string summary) {
  return schema_of(std::move(name), std::move(summary),
                   {{"op", kText, "The op that allocated them"},
                    {"shape", kText, "Each one's shape"},
                    {"dtype", kText, "Its data type"},
                    {"count", kCount, "Blocks of this size"},
                    {"each_bytes", kBytes, "The mean size of one"},
                    {"requested_bytes", kBytes, "What was asked for, in all"},
                    {"allocated_bytes", kBytes, "What was handed out, in all"},
                    {"allocated_share", kShare, "That as a share of its allocator's rows"}});
}

TableSchema at_peak_schema() {
  return holdings_schema("at_peak", "What is alive at each allocator's peak; adds up to the peak");
}

TableSchema at_time_schema() {
  return holdings_schema("at_time", "What is alive at the time of --at");
}

TableSchema planned_schema() {
  return holdings_schema("planned", "The largest buffers of a compiled program that did not fit");
}

TableSchema usage_schema() {
  return schema_of("usage", "Use over time: every allocation and free",
                   {{"time_us", kMicroseconds, "Since the first event of its host or rank"},
                    {"in_use_bytes", kBytes, "In use afterwards"},
                    {"reserved_bytes", kBytes, "Its pool afterwards"},
                    {"fragmentation_share", kShare, "As in allocators, afterwards"},
                    {"change_bytes", kBytes, "The block's size; negative for a free"},
                    {"requested_bytes", kBytes, "What the block was asked for as"},
                    {"op", kText, "The op that allocated the block"},
                    {"shape", kText, "Its shape"}});
}

TableSchema step_memory_schema() {
  return schema_of("step_memory", "Each allocator's floor and peak in each step",
                   {{"step", kId, "As steps numbers it"},
                    {"floor_bytes", kBytes, "The least in use during the step"},
                    {"peak_bytes", kBytes, "The most"},
                    {"growth_bytes", kBytes, "The floor less the previous step's"}});
}

TableSchema failures_schema() {
  return schema_of("failures", "Each request that an allocator turned down",
                   {{"line", kId, "Its line in the log"},
                    {"time_us", kMicroseconds, "Its time in the trace"},
                    {"fatal", kFlag, "False if the caller had another way, and carried on"},
                    {"cause", kText, "full, fragmented, too_large or shared"},
                    {"op", kText, "The op that asked"},
                    {"shape", kText, "The tensor's shape"},
                    {"dtype", kText, "Its data type"},
                    {"requested_bytes", kBytes, "What it asked for"},
                    {"in_use_bytes", kBytes, "In use at the time"},
                    {"free_bytes", kBytes, "Free, in however many pieces"},
                    {"largest_free_bytes", kBytes, "The largest of those pieces"},
                    {"capacity_bytes", kBytes, "The allocator's limit"}});
}

void add_holdings(Table& table, const AllocatorKey& key, const std::vector<Holding>& holdings) {
  double total = 0;
  for (const Holding& holding : holdings) total += static_cast<double>(holding.allocated_bytes);
  for (const auto& [op, shape, dtype, count, requested, allocated, feeds_pipeline] : holdings) {
    add_row(table, key,
            {text_or_null(op), text_or_null(shape), text_or_null(dtype), count,
             count.value_or(0) > 0 ? Cell(allocated / count.value_or(1)) : Cell(), requested,
             allocated, total > 0 ? Cell(static_cast<double>(allocated) / total) : Cell()});
  }
}

void add_allocator(Table& table, const AllocatorKey& key, const AllocatorFacts& facts) {
  const Peak& peak = facts.peak;
  add_row(table, key,
          {text_or_null(key.device), is_device_allocator(key.name) ? "device" : "host", peak.bytes,
           peak.place ? Cell(peak.place->start) : Cell(), facts.lifetime_peak_bytes,
           facts.capacity_bytes, facts.share_of_capacity(peak.bytes), facts.reserved_bytes,
           peak.rounding_bytes(), peak.fragmentation, facts.median_rise(),
           facts.allocations > 0 ? Cell(facts.allocations) : Cell(), facts.estimated});
}

void add_steps(Table& table, const AllocatorKey& key, const std::vector<StepMemory>& steps) {
  for (size_t i = 0; i < steps.size(); ++i) {
    add_row(table, key,
            {steps[i].step, steps[i].floor_bytes, steps[i].peak_bytes,
             i > 0 ? Cell(steps[i].floor_bytes - steps[i - 1].floor_bytes) : Cell()});
  }
}

void add_usage(Table& table, const AllocatorKey& key, const MemoryHistory::Part& part) {
  for (const MemoryHistory::Change& change : part.changes) {
    add_row(table, key,
            {part.offset + change.time, change.in_use_bytes, change.reserved_bytes.get(),
             change.fragmentation.get(), change.bytes != 0 ? Cell(change.bytes) : Cell(),
             change.requested_bytes.get(), text_or_null(part.strings[change.op]),
             text_or_null(part.strings[change.shape])});
  }
}

void add_failure(Table& table, const Failure& failure) {
  const MemoryFailure& record = failure.record;
  add_row(table, failure.allocator,
          {record.line, failure.place ? Cell(failure.place->start) : Cell(), !record.is_harmless,
           text_or_null(name_of(failure.shortage())), text_or_null(record.op),
           text_or_null(record.shape), text_or_null(record.dtype), record.requested_bytes,
           record.in_use_bytes, failure.free_bytes(), record.largest_free_bytes,
           record.capacity_bytes});
}

}  // namespace

std::vector<TableSchema> memory_schemas() {
  return {allocators_schema(),  at_peak_schema(),  at_time_schema(), usage_schema(),
          step_memory_schema(), failures_schema(), planned_schema()};
}

std::vector<Table> memory_tables(const MemoryFacts& facts, const MemoryHistory& history,
                                 const MemoryAtTime* at_time) {
  std::vector<Table> tables = empty_tables(memory_schemas());
  const auto table = [&](std::string_view name) -> Table& { return table_named(tables, name); };
  for (const auto* entry : facts.ranked()) {
    const auto& [key, allocator] = *entry;
    add_allocator(table("allocators"), key, allocator);
    add_holdings(table("at_peak"), key, allocator.peak.holdings);
    add_steps(table("step_memory"), key, allocator.steps);
    if (at_time != nullptr && at_time->allocators.contains(key)) {
      add_holdings(table("at_time"), key, at_time->allocators.at(key).holdings);
    }
    if (!history.allocators.contains(key)) continue;
    for (const auto& part : history.allocators.at(key).in_order)
      add_usage(table("usage"), key, part);
  }
  for (const Failure& failure : facts.failures) {
    add_failure(table("failures"), failure);
    add_holdings(table("planned"), failure.allocator, failure.planned());
  }
  return tables;
}

}  // namespace opscope
