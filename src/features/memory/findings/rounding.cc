#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/memory/findings/wording.h"
#include "features/memory/memory.h"

namespace opscope {
namespace {

// Less than this share of the peak would not buy a larger batch.
constexpr double kWastedShare = 0.1;
// Waste costs nothing while half of the memory is free anyway.
constexpr double kRoundingCrowdedShare = 0.5;
// Where the capacity is unknown: a size that matters on any GPU.
constexpr std::int64_t kNotableBytes = 256 << 20;

std::int64_t waste_of(const Holding& holding) {
  return holding.allocated_bytes - holding.requested_bytes.value_or(holding.allocated_bytes);
}

bool wastes_much(const AllocatorFacts& facts) {
  const std::int64_t waste = facts.peak.rounding_bytes().value_or(0);
  const std::optional<double> full = facts.share_of_capacity(facts.peak.bytes);
  return static_cast<double>(waste) >= kWastedShare * static_cast<double>(facts.peak.bytes) &&
         waste > 0 && (full ? *full >= kRoundingCrowdedShare : waste >= kNotableBytes);
}

std::string fix_for(const Holding& worst, const AllocatorKey& key, Framework framework) {
  constexpr std::int64_t kSmallBlockBytes = 4096;
  if (worst.allocated_bytes / worst.count.value_or(1) <= kSmallBlockBytes) {
    return "Every block takes a multiple of 256 bytes, so stack many small tensors into one.";
  }
  const std::string rule =
      "The allocator hands out a free block whole unless it is at least twice the request. ";
  return rule + how_to_defragment(framework, key);
}

std::vector<Finding> find_rounding(const Context& context) {
  const auto& inventory = context.facts.get<Inventory>();
  for (const auto* entry : context.facts.get<MemoryFacts>().ranked()) {
    const auto& [key, facts] = *entry;
    if (!wastes_much(facts)) continue;
    const std::int64_t waste = facts.peak.rounding_bytes().value_or(0);
    const Holding& worst = *std::ranges::max_element(facts.peak.holdings, {}, waste_of);
    return {
        {.id = "allocator-rounding",
         .severity = Severity::kLow,
         .subject = key.name,
         .title = fmt::format(
             "{} hands out {} more than was asked for, {} of its peak",
             describe_allocator(key, inventory), format_bytes(waste),
             format_share(static_cast<double>(waste) / static_cast<double>(facts.peak.bytes))),
         .fix = fix_for(worst, key, inventory.framework()),
         .cost_per = Finding::Per::kRun,
         .cost_bytes = waste,
         .evidence = {{fmt::format("The worst is {}, for a request of {}.", list_largest({worst}),
                                   format_bytes(worst.requested_bytes.value_or(0))),
                       "at_peak", facts.peak.place}},
         .command = "memory"}};
  }
  return {};
}

}  // namespace

Advisor allocator_rounding_advisor() {
  return {.needs = needs<MemoryFacts>(), .advise = find_rounding};
}

}  // namespace opscope
