#include "features/memory/tables.h"

#include <algorithm>
#include <numeric>

#include "features/memory/findings/wording.h"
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
       {"estimated", kFlag, "Whether its use is worked out from tensors, for lack of allocations"},
       {"lower_bound", kFlag, "Whether more was in use than the file tells"}});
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
                    {"allocated_share", kShare, "That as a share of its allocator's rows"},
                    {"source", kText, "The innermost line of Python outside the framework"},
                    {"category", kText, "What they are for, as in categories"}});
}

// The peak again, by one thing that its blocks have in common.
struct PeakGrouping {
  const char* table;
  const char* summary;
  const char* column;
  const char* meaning;
  std::string Holding::* key;
};

constexpr PeakGrouping kPeakGroupings[] = {
    {"peak_lines", "The peak by line and role", "source", "As in at_peak", &Holding::source},
    {"peak_stacks", "The peak by stack and role", "stack", "Python's frames, the innermost first",
     &Holding::stack},
    {"peak_layers", "The peak by layer and role", "layer",
     "The innermost layer that they belong to", &Holding::layer}};

constexpr PeakGrouping kStacksAtTime{"stacks_at_time",
                                     "What is alive at the time of --at, by stack and role",
                                     "stack", "As in peak_stacks", &Holding::stack};

TableSchema grouping_schema(const PeakGrouping& by) {
  return schema_of(by.table, by.summary,
                   {{by.column, kText, by.meaning},
                    {"category", kText, "As in categories"},
                    {"count", kCount, "Its blocks"},
                    {"bytes", kBytes, "Their size"},
                    {"peak_share", kShare, "That as a share of the peak"}});
}

TableSchema savings_schema() {
  return schema_of(
      "savings", "What each change would take off the peak, the largest first",
      {{"change", kText,
        "batch, checkpointing, loss, optimizer, fused_optimizer, sharding or segments"},
       {"advice", kText, "The same in words"},
       {"freed_bytes", kBytes, "How much lower the peak would be"},
       {"freed_share", kShare, "That as a share of the peak"},
       {"code", kText, "How to make the change"}});
}

TableSchema programs_schema() {
  return schema_of("programs", "What each compiled program that ran needs on one device",
                   {{"program", kText, "XLA's name for it"},
                    {"argument_bytes", kBytes, "Its arguments"},
                    {"output_bytes", kBytes, "Its outputs, but for those that reuse an argument"},
                    {"temporary_bytes", kBytes, "Its scratch space"},
                    {"constant_bytes", kBytes, "Its constants"},
                    {"total_bytes", kBytes, "All four"}});
}

TableSchema at_peak_schema() {
  return holdings_schema("at_peak", "What is alive at each allocator's peak; adds up to the peak");
}

TableSchema at_time_schema() {
  return holdings_schema("at_time", "What is alive at the time of --at");
}

TableSchema planned_schema() {
  return holdings_schema("planned",
                         "The buffers at the peak of the largest compiled program, or the largest "
                         "of one that did not fit");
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
                    {"shape", kText, "Its shape"},
                    {"source", kText, "Its line, in a snapshot"},
                    {"category", kText, "What it is for"}});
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
                    {"capacity_bytes", kBytes, "The allocator's limit"},
                    {"source", kText, "The line that asked"}});
}

void add_holdings(Table& table, const AllocatorKey& key, const std::vector<Holding>& holdings) {
  double total = 0;
  for (const Holding& holding : holdings) total += static_cast<double>(holding.allocated_bytes);
  for (const Holding& each : summed_by(
           holdings, {&Holding::op, &Holding::shape, &Holding::dtype, &Holding::source}, true)) {
    const std::int64_t allocated = each.allocated_bytes;
    add_row(table, key,
            {text_or_null(each.op), text_or_null(each.shape), text_or_null(each.dtype), each.count,
             each.count.value_or(0) > 0 ? Cell(allocated / each.count.value_or(1)) : Cell(),
             each.requested_bytes, allocated,
             total > 0 ? Cell(static_cast<double>(allocated) / total) : Cell(),
             text_or_null(each.source), name_of(each.role)});
  }
}

Cell share_of(std::int64_t bytes, const Peak& peak) {
  return peak.bytes > 0 ? static_cast<double>(bytes) / static_cast<double>(peak.bytes) : Cell();
}

// No rows where no block has that key.
void add_grouping(Table& table, const AllocatorKey& key, const Peak& peak,
                  std::string Holding::* by) {
  if (std::ranges::all_of(peak.holdings, [&](const Holding& each) { return (each.*by).empty(); }))
    return;
  for (const Holding& sum : summed_by(peak.holdings, {by})) {
    add_row(table, key,
            {text_or_null(sum.*by), name_of(sum.role), sum.count, sum.allocated_bytes,
             share_of(sum.allocated_bytes, peak)});
  }
}

void add_allocator(Table& table, const AllocatorKey& key, const AllocatorFacts& facts) {
  const Peak& peak = facts.peak;
  add_row(table, key,
          {text_or_null(key.device), is_device_allocator(key.name) ? "device" : "host", peak.bytes,
           peak.place ? Cell(peak.place->start) : Cell(), facts.lifetime_peak_bytes,
           facts.capacity_bytes, facts.share_of_capacity(peak.bytes), facts.reserved_bytes,
           peak.rounding_bytes(), peak.fragmentation, facts.median_rise(),
           facts.allocations > 0 ? Cell(facts.allocations) : Cell(), facts.estimated,
           facts.is_lower_bound});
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
             text_or_null(part.strings[change.shape]), text_or_null(part.strings[change.source]),
             name_of(change.role)});
  }
}

void add_failure(Table& table, const Failure& failure) {
  const MemoryFailure& record = failure.record;
  add_row(table, failure.allocator,
          {record.line, failure.place ? Cell(failure.place->start) : Cell(), !record.is_harmless,
           text_or_null(name_of(failure.shortage())), text_or_null(record.op),
           text_or_null(record.shape), text_or_null(record.dtype), record.requested_bytes,
           record.in_use_bytes, failure.free_bytes(), record.largest_free_bytes,
           record.capacity_bytes, text_or_null(record.source)});
}

}  // namespace

std::vector<TableSchema> memory_schemas() {
  std::vector schemas{allocators_schema(), categories_schema(), at_peak_schema()};
  std::ranges::transform(kPeakGroupings, std::back_inserter(schemas), grouping_schema);
  schemas.insert(schemas.end(), {savings_schema(), at_time_schema(), grouping_schema(kStacksAtTime),
                                 usage_schema(), step_memory_schema(), failures_schema(),
                                 programs_schema(), planned_schema()});
  return schemas;
}

TableSchema categories_schema() {
  return schema_of(
      "categories", "Each allocator's peak by role; adds up to the peak",
      {{"category", kText,
        "weights, gradients, optimizer, activations, inputs, cache, temporary or unknown"},
       {"bytes", kBytes, "What it holds at the peak"},
       {"peak_share", kShare, "That as a share of the peak"}});
}

Table categories_table(const MemoryFacts& facts) {
  Table table{categories_schema()};
  for (const auto* entry : facts.ranked()) {
    const Peak& peak = entry->second.peak;
    for (const Holding& sum : summed_by(peak.holdings, {}))
      add_row(table, entry->first,
              {name_of(sum.role), sum.allocated_bytes, share_of(sum.allocated_bytes, peak)});
  }
  return table;
}

std::vector<Table> memory_tables(const MemoryFacts& facts, const MemoryHistory& history,
                                 const MemoryAtTime* at_time, const Inventory& inventory) {
  std::vector<Table> tables = empty_tables(memory_schemas());
  const auto table = [&](std::string_view name) -> Table& { return table_named(tables, name); };
  for (const auto* entry : facts.ranked()) {
    const auto& [key, allocator] = *entry;
    add_allocator(table("allocators"), key, allocator);
    add_holdings(table("at_peak"), key, allocator.peak.holdings);
    for (const PeakGrouping& by : kPeakGroupings)
      add_grouping(table(by.table), key, allocator.peak, by.key);
    for (const Saving& saving : allocator.peak.savings) {
      const SavingText text = describe(saving, inventory);
      add_row(table("savings"), key,
              {text.id, text.advice, saving.bytes, share_of(saving.bytes, allocator.peak),
               text_or_null(text.code)});
    }
    add_steps(table("step_memory"), key, allocator.steps);
    if (at_time != nullptr && at_time->allocators.contains(key)) {
      add_holdings(table("at_time"), key, at_time->allocators.at(key).holdings);
      add_grouping(
          table(kStacksAtTime.table), key,
          {.bytes = allocator.peak.bytes, .holdings = at_time->allocators.at(key).holdings},
          kStacksAtTime.key);
    }
    if (!history.allocators.contains(key)) continue;
    for (const auto& part : history.allocators.at(key).in_order)
      add_usage(table("usage"), key, part);
  }
  table("categories") = categories_table(facts);
  const auto total_of = [](const ProgramMemory& each) {
    return std::reduce(each.bytes.begin(), each.bytes.end());
  };
  std::vector<ProgramMemory> programs = facts.programs;
  std::ranges::stable_sort(programs, std::greater(), total_of);
  for (const ProgramMemory& each : programs) {
    const auto [arguments, outputs, temporaries, constants] = each.bytes;
    add_row(table("programs"), each.allocator,
            {each.name, arguments, outputs, temporaries, constants, total_of(each)});
    add_holdings(table("planned"), each.allocator, each.holdings);
  }
  for (const Failure& failure : facts.failures) {
    add_failure(table("failures"), failure);
    add_holdings(table("planned"), failure.allocator, failure.planned());
  }
  return tables;
}

}  // namespace opscope
