#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/memory/findings/wording.h"
#include "features/memory/memory.h"

namespace opscope {
namespace {

std::string title_of(const Failure& failure, const Inventory& inventory) {
  const MemoryFailure& record = failure.record;
  std::string title =
      record.allocator.empty() ? "The program" : describe_allocator(failure.allocator, inventory);
  title += " ran out of memory";
  if (!record.requested_bytes) return title;
  title += fmt::format(" when {} asked for {}", record.op.empty() ? "it was" : record.op,
                       format_bytes(*record.requested_bytes));
  if (!record.shape.empty()) title += fmt::format(", a {} {} tensor", record.shape, record.dtype);
  if (!record.source.empty()) title += ", at " + record.source;
  return title;
}

std::string diagnosis_of(const Failure& failure) {
  const MemoryFailure& record = failure.record;
  const std::string capacity = format_bytes(record.capacity_bytes.value_or(0));
  const std::string free = format_bytes(failure.free_bytes().value_or(0));
  const std::string state = record.in_use_bytes && record.capacity_bytes
                                ? fmt::format("{} of its {} was in use, and {} free",
                                              format_bytes(*record.in_use_bytes), capacity, free)
                                : free + " was free";
  switch (failure.shortage()) {
    case Shortage::kTooLarge:
      return fmt::format("That alone is more than its whole capacity, {}.", capacity);
    case Shortage::kFull:
      if (failure.free_bytes() >= record.requested_bytes && record.device_free_bytes) {
        return fmt::format(
            "It was full, not fragmented: {} was in use, and the device had {} left.",
            format_bytes(record.in_use_bytes.value_or(0)), format_bytes(*record.device_free_bytes));
      }
      return fmt::format("It was full, not fragmented: {}.", state);
    case Shortage::kFragmented:
      return fmt::format("It was fragmented, not full: {}, but in no piece that large.", state);
    case Shortage::kShared:
      return fmt::format(
          "At least {} of its {} was held outside the allocator, most likely by another process.",
          format_bytes(failure.foreign_bytes().value_or(0)), capacity);
    case Shortage::kUnknown:
      break;
  }
  if (!failure.free_bytes()) return "The message does not say how much was free.";
  return fmt::format("{}, which should have been enough. Look for a limit on the process's share.",
                     state);
}

bool dwarfs_the_peak(const Failure& failure, const MemoryFacts& facts) {
  constexpr std::int64_t kTimesThePeak = 10;
  const auto own = facts.allocators.find(failure.allocator);
  return own != facts.allocators.end() && !own->second.is_lower_bound &&
         own->second.peak.bytes > 0 &&
         failure.record.requested_bytes.value_or(0) / kTimesThePeak > own->second.peak.bytes;
}

std::string fix_for(const Failure& failure, const MemoryFacts& facts, const Inventory& inventory) {
  std::string use_less = how_to_use_less(facts, failure.allocator, inventory);
  constexpr const char* kCheckShape =
      "Check the tensor's shape for a broadcast that you did not mean; else work on it in slices";
  switch (failure.shortage()) {
    case Shortage::kUnknown:
      if (!dwarfs_the_peak(failure, facts)) break;
      return fmt::format(
          "It is far larger than all that was in use, so freeing memory would not "
          "help. {}.",
          kCheckShape);
    case Shortage::kFragmented:
      return "Undo the fragmentation, as the next finding says. If that is not enough: " + use_less;
    case Shortage::kShared:
      if (!failure.allocator.device.starts_with("GPU"))
        return "Free the machine's memory. " + use_less;
      return "See what else uses the GPU, and stop it or move to another:\n  nvidia-smi\n"
             "  export CUDA_VISIBLE_DEVICES=1";
    case Shortage::kTooLarge:
      if (!failure.record.planned.empty()) break;
      return fmt::format("No setting makes this fit. {}, or keep it on the host.", kCheckShape);
    default:
      break;
  }
  return use_less;
}

std::vector<Evidence> evidence_for(const Failure& failure, const MemoryFacts& facts) {
  std::vector<Evidence> evidence{{diagnosis_of(failure), "failures", failure.place}};
  if (!failure.record.holdings.empty() || !failure.alive.empty()) {
    evidence.push_back(
        {fmt::format("Most went to {}.", list_contents(failure.holdings())), "at_peak"});
  }
  if (!failure.record.planned.empty()) {
    evidence.push_back(
        {fmt::format("The program's largest buffers: {}.", list_largest(failure.planned())),
         "planned"});
  }
  const auto fatal = std::ranges::count_if(
      facts.failures, [](const Failure& each) { return !each.record.is_harmless; });
  if (fatal > 1) {
    evidence.push_back(
        {fmt::format("This is the first of {}.", count_of(fatal, "failure")), "failures"});
  }
  return evidence;
}

std::vector<Finding> find_out_of_memory(const Context& context) {
  const auto& facts = context.facts.get<MemoryFacts>();
  const Failure* const failure = first_fatal(facts);
  if (failure == nullptr) return {};
  const auto& inventory = context.facts.get<Inventory>();
  return {{.id = "out-of-memory",
           .severity = Severity::kHigh,
           .subject = failure->record.op.empty() ? failure->allocator.name : failure->record.op,
           .title = title_of(*failure, inventory),
           .fix = fix_for(*failure, facts, inventory),
           .cost_per = Finding::Per::kRun,
           .cost_bytes = failure->record.requested_bytes,
           .evidence = evidence_for(*failure, facts),
           .command = "memory"}};
}

}  // namespace

Advisor out_of_memory_advisor() {
  return {.needs = needs<MemoryFacts>(), .advise = find_out_of_memory};
}

}  // namespace opscope
