#include <fmt/format.h>

#include "base/text/units.h"
#include "features/memory/findings/wording.h"
#include "features/memory/memory.h"

namespace opscope {
namespace {

// Every allocator strands a few percent.
constexpr double kStrandedShare = 0.1;
// Gaps do no harm while there is a large piece left beside them.
constexpr double kCrowdedShare = 0.9;

Finding fragmentation(const AllocatorKey& key, std::int64_t bytes, Evidence evidence,
                      const Context& context) {
  const auto& inventory = context.facts.get<Inventory>();
  return {.id = "fragmentation",
          .subject = key.name,
          .title = fmt::format("{} has {} free in pieces too small to use",
                               describe_allocator(key, inventory), format_bytes(bytes)),
          .fix = how_to_defragment(inventory.framework(), key,
                                   context.facts.get<MemoryFacts>().has_expandable_segments),
          .cost_per = Finding::Per::kRun,
          .cost_bytes = bytes,
          .evidence = {std::move(evidence)},
          .command = "memory"};
}

Finding at_failure(const Failure& failure, const Context& context) {
  const MemoryFailure& record = failure.record;
  std::string text =
      fmt::format("A request for {} failed", format_bytes(record.requested_bytes.value_or(0)));
  if (record.largest_free_bytes)
    text += "; the largest piece was " + format_bytes(*record.largest_free_bytes);
  return fragmentation(failure.allocator, failure.free_bytes().value_or(0),
                       {text + ".", "failures", failure.place}, context);
}

std::vector<Finding> find_fragmentation(const Context& context) {
  const auto& facts = context.facts.get<MemoryFacts>();
  if (const Failure* failure = first_fatal(facts)) {
    if (failure->shortage() != Shortage::kFragmented) return {};
    return {at_failure(*failure, context)};
  }
  for (const auto* entry : facts.ranked()) {
    const auto& [key, allocator] = *entry;
    if (!allocator.stranded) continue;
    const auto& [bytes, in_use, place] = *allocator.stranded;
    if (allocator.share_of_capacity(bytes) < kStrandedShare ||
        allocator.share_of_capacity(bytes + in_use) < kCrowdedShare) {
      continue;
    }
    const std::string text =
        fmt::format("Only {} of its {} is in use, yet with these gaps it is nearly out of room.",
                    format_bytes(in_use), format_bytes(allocator.capacity_bytes.value_or(0)));
    return {fragmentation(key, bytes, {text, "usage", place}, context)};
  }
  return {};
}

}  // namespace

Advisor fragmentation_advisor() {
  return {.needs = needs<MemoryFacts>(), .advise = find_fragmentation};
}

}  // namespace opscope
