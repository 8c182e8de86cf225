#include <fmt/format.h>

#include "base/text/units.h"
#include "features/memory/findings/wording.h"
#include "features/memory/memory.h"

namespace opscope {
namespace {

// With under a tenth to spare, a slightly larger batch or a little fragmentation is fatal.
constexpr double kNearShare = 0.9;
// Autotuning takes whatever is free, so a high lifetime peak counts only if the steps are high too.
constexpr double kLifetimeShare = 0.95;
constexpr double kHighStepShare = 0.75;

bool is_near_limit(const AllocatorFacts& facts) {
  const double peak = facts.share_of_capacity(facts.peak.bytes).value_or(0);
  const double lifetime =
      facts.share_of_capacity(facts.lifetime_peak_bytes.value_or(0)).value_or(0);
  return peak >= kNearShare || (lifetime >= kLifetimeShare && peak >= kHighStepShare);
}

Finding near_limit(const AllocatorKey& key, const MemoryFacts& all, const Inventory& inventory) {
  const AllocatorFacts& facts = all.allocators.at(key);
  Finding finding{
      .id = "memory-near-limit",
      .subject = key.name,
      .title = fmt::format("{} peaks at {}, {} of its {}", describe_allocator(key, inventory),
                           describe_peak_size(facts),
                           format_share(facts.share_of_capacity(facts.peak.bytes).value_or(0)),
                           format_bytes(facts.capacity_bytes.value_or(0))),
      .fix = how_to_use_less(all, key, inventory),
      .cost_per = Finding::Per::kRun,
      .cost_bytes = facts.peak.bytes,
      .evidence = {{fmt::format("A slightly larger input may not fit. Most goes to {}.",
                                list_contents(facts.peak.holdings)),
                    "at_peak", facts.peak.place}},
      .command = "memory"};
  if (const std::int64_t most = facts.lifetime_peak_bytes.value_or(0); most > facts.peak.bytes) {
    finding.evidence.push_back(
        {fmt::format("Since the program began it has reached {}.", format_bytes(most)),
         "allocators"});
  }
  return finding;
}

Finding refusals(const MemoryFacts& facts, const Inventory& inventory) {
  const std::vector<Failure>& failures = facts.failures;
  const Failure& first = failures.front();
  return {
      .id = "memory-near-limit",
      .severity = Severity::kLow,
      .subject = first.allocator.name,
      .title = fmt::format("{} had no room for {}, and the job carried on",
                           describe_allocator(first.allocator, inventory),
                           count_of(std::ssize(failures), "optional buffer")),
      .fix = how_to_use_less(facts, first.allocator, inventory),
      .cost_per = Finding::Per::kRun,
      .cost_bytes = first.record.requested_bytes,
      .evidence = {{"These are no failures. A convolution wanted scratch space for an algorithm, "
                    "and took one that needs less and may be slower.",
                    "failures"}},
      .command = "memory"};
}

std::vector<Finding> find_near_limit(const Context& context) {
  const auto& facts = context.facts.get<MemoryFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  if (first_fatal(facts) != nullptr) return {};
  for (const auto* entry : facts.ranked()) {
    if (is_near_limit(entry->second)) return {near_limit(entry->first, facts, inventory)};
  }
  if (facts.failures.empty()) return {};
  return {refusals(facts, inventory)};
}

}  // namespace

Advisor near_limit_advisor() { return {.needs = needs<MemoryFacts>(), .advise = find_near_limit}; }

}  // namespace opscope
