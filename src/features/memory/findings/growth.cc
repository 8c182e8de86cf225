#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/memory/findings/wording.h"
#include "features/memory/memory.h"

namespace opscope {
namespace {

// Two rises in a row can be a cache that fills; this takes five steps.
constexpr std::int64_t kFewestRises = 3;
// A list of losses costs less than this, and would take days to matter.
constexpr std::int64_t kLeastRiseBytes = 256 << 10;
// A leak shows in nearly every step. A buffer that comes and goes does not.
constexpr double kSteadyShare = 0.8;
// Most training runs are far longer than this.
constexpr std::int64_t kSoonSteps = 10'000;

bool grows_steadily(const AllocatorFacts& facts) {
  const std::vector<std::int64_t> rises = facts.rises();
  const std::int64_t typical = facts.median_rise().value_or(0);
  if (std::ssize(rises) < kFewestRises || typical < kLeastRiseBytes) return false;
  const auto steady =
      std::ranges::count_if(rises, [&](std::int64_t rise) { return rise >= typical / 2; });
  const std::int64_t overall = facts.steps.back().floor_bytes - facts.steps[1].floor_bytes;
  return static_cast<double>(steady) >= kSteadyShare * static_cast<double>(rises.size()) &&
         overall / std::ssize(rises) >= typical / 2;
}

// A shuffle, prefetch or cache buffer grows until it is full.
bool is_filling_a_buffer(const AllocatorFacts& facts) {
  Int128 balance = 0;
  for (const Holding& holding : facts.kept) {
    balance += holding.feeds_pipeline ? holding.allocated_bytes : -holding.allocated_bytes;
  }
  return balance > 0;
}

std::string fix_for(Framework framework) {
  const std::string start =
      "Find the list, dictionary or sum that holds each step's tensors, and keep only numbers in "
      "it";
  if (framework == Framework::kPyTorch) {
    return start +
           ". A tensor that needs a gradient also holds its whole graph:\n  total += loss.item()";
  }
  if (framework == Framework::kTensorFlow1) {
    return "Check that the loop adds no ops to the graph, and that no queue or table fills up:\n"
           "  session.graph.finalize()";
  }
  return start + ":\n  history.append(float(loss))";
}

Finding growth(const AllocatorKey& key, const AllocatorFacts& facts, const Inventory& inventory) {
  const std::int64_t rise = facts.median_rise().value_or(1);
  const StepMemory& first = facts.steps[1];
  const StepMemory& last = facts.steps.back();
  Finding finding{
      .id = "memory-growth",
      .subject =
          facts.kept.empty() || facts.kept.front().op.empty() ? key.name : facts.kept.front().op,
      .title = fmt::format("{} grows by {} a step", describe_allocator(key, inventory),
                           format_bytes(rise)),
      .fix = fix_for(inventory.framework()),
      .cost_bytes = rise,
      .evidence = {{fmt::format("The least in use rose from {} in step {} to {} in step {}.",
                                format_bytes(first.floor_bytes), first.step,
                                format_bytes(last.floor_bytes), last.step),
                    "step_memory", last.place}},
      .command = "memory"};
  if (facts.capacity_bytes) {
    const std::int64_t left =
        std::max<std::int64_t>(*facts.capacity_bytes - last.peak_bytes, 0) / rise;
    finding.evidence.front().text +=
        fmt::format(" At that rate it is full in {}.", count_of(left, "more step"));
    if (left < kSoonSteps) finding.severity = Severity::kHigh;
  }
  if (!facts.kept.empty()) {
    finding.evidence.push_back(
        {fmt::format("Never freed: {}.", list_largest(facts.kept)), "usage"});
  }
  return finding;
}

std::vector<Finding> find_growth(const Context& context) {
  for (const auto* entry : context.facts.get<MemoryFacts>().ranked()) {
    const auto& [key, facts] = *entry;
    if (grows_steadily(facts) && !is_filling_a_buffer(facts)) {
      return {growth(key, facts, context.facts.get<Inventory>())};
    }
  }
  return {};
}

}  // namespace

Advisor memory_growth_advisor() { return {.needs = needs<MemoryFacts>(), .advise = find_growth}; }

}  // namespace opscope
