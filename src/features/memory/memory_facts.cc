#include "features/memory/memory_facts.h"

#include <algorithm>
#include <cmath>

#include "base/median.h"
#include "import/names/allocators.h"

namespace opscope {
namespace {

Place place_of(const Selection& selection, const Allocation& event) {
  return selection.place_of({event.time, event.time}, event.track);
}

// BFC reports f = 1 - largest free block / free bytes in its pool, and not the pool's size. An
// allocation of s bytes moves f in a way that gives the free bytes away. When those are all that
// is available, the pool has its full size and cannot grow past its gaps.
bool pool_is_whole(const Heap& heap, size_t peak) {
  constexpr size_t kEntriesTried = 256;
  constexpr double kTolerance = 0.01;
  for (size_t entry = peak; entry > 0 && entry + kEntriesTried > peak; --entry) {
    const Allocation& before = heap.event(entry - 1);
    const Allocation& after = heap.event(entry);
    if (after.bytes <= 0 || !before.fragmentation || !after.fragmentation) continue;
    const double rise = *after.fragmentation - *before.fragmentation;
    const auto available = static_cast<double>(before.available_bytes.value_or(0));
    if (rise == 0) continue;
    // It rises when the block was cut from the largest, and falls when it was cut from another.
    const double part = rise > 0 ? *after.fragmentation : 1 - *after.fragmentation;
    const double free = static_cast<double>(after.bytes) * part / std::abs(rise);
    if (std::abs(free - available) <= kTolerance * available) return true;
  }
  return false;
}

std::optional<Stranded> stranded_at_peak(const Selection& selection, const Heap& heap,
                                         size_t peak) {
  const Allocation& event = heap.event(peak);
  if (!event.fragmentation || !event.available_bytes || !pool_is_whole(heap, peak)) {
    return std::nullopt;
  }
  return Stranded{std::llround(*event.fragmentation * static_cast<double>(*event.available_bytes)),
                  heap.entries()[peak].level, place_of(selection, event)};
}

// A caching allocator's spare bytes are stranded if it grows for a request that they would cover.
std::optional<Stranded> stranded_by_growth(const Selection& selection, const Heap& heap,
                                           size_t entry) {
  const Allocation& event = heap.event(entry);
  const std::int64_t pool = entry == 0 ? 0 : heap.event(entry - 1).reserved_bytes.value_or(0);
  if (!is_byte_count(pool) || event.bytes <= 0 || event.reserved_bytes.value_or(0) <= pool) {
    return std::nullopt;
  }
  const std::int64_t spare = pool - heap.level_at(entry);
  if (spare < event.bytes) return std::nullopt;
  return Stranded{spare, heap.entries()[entry].level, place_of(selection, event)};
}

void add_steps(const Selection& selection, const Heap& heap, AllocatorFacts& facts) {
  const std::vector<Step>& steps = selection.profile().steps;
  std::vector<size_t> starts;
  for (std::uint32_t index = 0; index < steps.size(); ++index) {
    if (!selection.has_step(index)) continue;
    const Interval time = steps[index].host_time;
    const size_t first = starts.emplace_back(heap.moment_before(time.start));
    StepMemory step{steps[index].number, selection.place_of(time), heap.level_at(first),
                    heap.level_at(first)};
    for (size_t entry = first, end = heap.moment_before(time.end); entry < end; ++entry) {
      step.floor_bytes = std::min(step.floor_bytes, heap.entries()[entry].level);
      step.peak_bytes = std::max(step.peak_bytes, heap.entries()[entry].level);
    }
    facts.steps.push_back(step);
  }
  if (starts.size() > 2) facts.kept = heap.kept_from(starts[1], starts.back());
}

void describe_peak(const Selection& selection, const Heap& heap, size_t peak,
                   AllocatorFacts& facts) {
  const Allocation& event = heap.event(peak);
  const std::int64_t level = heap.entries()[peak].level;
  facts.peak = {level, selection.profile().file_number, place_of(selection, event),
                heap.alive_at(peak + 1), event.fragmentation.get()};
  const std::int64_t available = event.available_bytes.value_or(-1);
  facts.capacity_bytes = available == 0 || is_byte_count(available)
                             ? level + available
                             : memory_of(selection.profile(), heap.key().device);
  facts.stranded = std::max(facts.stranded, stranded_at_peak(selection, heap, peak));
}

std::optional<AllocatorFacts> summarise(const Selection& selection, const Heap& heap) {
  AllocatorFacts facts;
  std::optional<size_t> peak;
  if (heap.earlier() > 0 && !selection.request().filter.steps) peak = heap.earlier() - 1;
  const std::vector<std::pair<size_t, size_t>> moments = chosen_moments(selection, heap);
  for (const auto& [first, last] : moments) {
    for (size_t entry = first; entry < last; ++entry) {
      const Allocation& event = heap.event(entry);
      if (!peak || heap.entries()[entry].level > heap.entries()[*peak].level) peak = entry;
      facts.allocations += event.bytes > 0 ? 1 : 0;
      facts.estimated = facts.estimated || event.estimated;
      facts.lifetime_peak_bytes =
          std::max(facts.lifetime_peak_bytes, event.lifetime_peak_bytes.get());
      if (!is_byte_count(event.reserved_bytes.value_or(0))) continue;
      facts.reserved_bytes = std::max(facts.reserved_bytes, event.reserved_bytes.get());
      facts.stranded = std::max(facts.stranded, stranded_by_growth(selection, heap, entry));
    }
  }
  const bool has_events = heap.earlier() < heap.entries().size();
  if (!has_events && heap.earlier() > 0) peak = heap.earlier() - 1;
  if (!peak || moments.empty()) return std::nullopt;
  describe_peak(selection, heap, *peak, facts);
  facts.is_lower_bound = heap.event(*peak).is_partial || facts.estimated;
  if (is_byte_count(heap.event(*peak).reserved_bytes.value_or(0)))
    facts.reserved_bytes = std::max(facts.reserved_bytes, heap.event(*peak).reserved_bytes.get());
  facts.peak.savings = find_savings(selection.profile(), heap,
                                    {moments.front().first, moments.back().second}, *peak);
  if (has_events) add_steps(selection, heap, facts);
  return facts;
}

// To an allocator, a compiled program's buffers are a few nameless blocks, if it sees them at all.
void explain_by_program(const Peak& program, Peak& peak) {
  const std::int64_t rest = peak.bytes - program.bytes;
  const auto is_explained = [](const Holding& each) {
    return each.role == MemoryRole::kActivations;
  };
  if (rest < 0 || rest > program.bytes || std::ranges::any_of(peak.holdings, is_explained)) return;
  peak.holdings = program.holdings;
  peak.savings = program.savings;
  if (rest > 0) peak.holdings.push_back({.op = "(outside the program)", .allocated_bytes = rest});
  sort_holdings(peak.holdings);
}

void add_programs(const Selection& selection, MemoryFacts& facts) {
  const std::optional<Heap>& heap = selection.shared<Heaps>().program;
  std::optional<AllocatorFacts> summary = heap ? summarise(selection, *heap) : std::nullopt;
  if (!heap || !summary) return;
  for (const CompiledProgram& each : selection.profile().programs) {
    facts.programs.push_back(
        {heap->key(),
         each.name,
         {each.argument_bytes, each.output_bytes, each.temporary_bytes, each.constant_bytes}});
  }
  facts.programs.front().holdings = summary->peak.holdings;
  std::erase_if(facts.programs.front().holdings,
                [](const Holding& each) { return each.op == kBeforeCapture; });
  std::ranges::stable_sort(facts.programs, {}, &ProgramMemory::order);
  summary->peak.place.reset();
  bool is_seen = false;
  for (auto& [key, allocator] : facts.allocators) {
    if (is_device_allocator(key.name) != is_device_allocator(heap->key().name)) continue;
    explain_by_program(summary->peak, allocator.peak);
    is_seen = true;
  }
  if (!is_seen) facts.allocators.emplace(heap->key(), std::move(*summary));
}

// In a log, the moment of failure is all that is known of an allocator.
AllocatorFacts summarise(const Failure& failure) {
  const MemoryFailure& record = failure.record;
  return {
      .peak = {record.in_use_bytes.value_or(0), failure.file, failure.place, failure.holdings()},
      .lifetime_peak_bytes = record.lifetime_peak_bytes,
      .capacity_bytes = record.capacity_bytes,
      .reserved_bytes = record.pool_bytes,
      .is_of_failure = true};
}

}  // namespace

std::optional<std::int64_t> Peak::rounding_bytes() const {
  std::optional<std::int64_t> sum;
  for (const Holding& holding : holdings) {
    if (!holding.requested_bytes) continue;
    sum = sum.value_or(0) +
          std::max<std::int64_t>(holding.allocated_bytes - *holding.requested_bytes, 0);
  }
  // A snapshot's history has only the requests.
  return sum == 0 ? std::nullopt : sum;
}

void AllocatorFacts::merge(AllocatorFacts&& other) {
  if (std::pair(other.peak.bytes, peak.file) > std::pair(peak.bytes, other.peak.file)) {
    peak = std::move(other.peak);
  }
  lifetime_peak_bytes = std::max(lifetime_peak_bytes, other.lifetime_peak_bytes);
  capacity_bytes = std::max(capacity_bytes, other.capacity_bytes);
  reserved_bytes = std::max(reserved_bytes, other.reserved_bytes);
  stranded = std::max(stranded, other.stranded);
  allocations += other.allocations;
  estimated = estimated || other.estimated;
  is_lower_bound = is_lower_bound || other.is_lower_bound;
  is_of_failure = is_of_failure && other.is_of_failure;
  merge_sorted(steps, std::move(other.steps), &StepMemory::order);
  kept.insert(kept.end(), other.kept.begin(), other.kept.end());
  sort_holdings(kept);
}

std::optional<double> AllocatorFacts::share_of_capacity(std::int64_t bytes) const {
  if (capacity_bytes.value_or(0) <= 0) return std::nullopt;
  return static_cast<double>(bytes) / static_cast<double>(capacity_bytes.value_or(1));
}

std::vector<std::int64_t> AllocatorFacts::rises() const {
  std::vector<std::int64_t> all;
  for (size_t i = 2; i < steps.size(); ++i) {
    all.push_back(steps[i].floor_bytes - steps[i - 1].floor_bytes);
  }
  return all;
}

std::optional<std::int64_t> AllocatorFacts::median_rise() const {
  std::vector<std::int64_t> all = rises();
  if (all.empty()) return std::nullopt;
  return lower_median_of(std::move(all));
}

MemoryFacts MemoryFacts::of(const Selection& selection) {
  MemoryFacts facts{.failures = failures_in(selection),
                    .has_expandable_segments = selection.profile().has_expandable_segments == true};
  for (const Heap& heap : selection.shared<Heaps>().all) {
    if (std::optional<AllocatorFacts> summary = summarise(selection, heap)) {
      facts.allocators.emplace(heap.key(), std::move(*summary));
    }
    const auto fatal = std::ranges::find_if(facts.failures, [&](const Failure& each) {
      return each.allocator.name == heap.key().name && !each.record.is_harmless;
    });
    if (fatal != facts.failures.end() && fatal->record.time)
      fatal->alive = heap.alive_at(heap.moment_before(*fatal->record.time + Duration(1)));
  }
  add_programs(selection, facts);
  for (const Failure& failure : facts.failures) {
    if (!failure.record.in_use_bytes || facts.allocators.contains(failure.allocator)) continue;
    facts.allocators.emplace(failure.allocator, summarise(failure));
  }
  return facts;
}

void MemoryFacts::merge(MemoryFacts&& other) {
  merge_values(allocators, std::move(other.allocators));
  merge_sorted(failures, std::move(other.failures), &Failure::file);
  merge_sorted(programs, std::move(other.programs), &ProgramMemory::order);
  has_expandable_segments = has_expandable_segments || other.has_expandable_segments;
}

MemoryFacts::Ranked MemoryFacts::ranked() const {
  Ranked all;
  for (const auto& entry : allocators) all.push_back(&entry);
  std::ranges::stable_sort(all, {}, [](const auto* entry) {
    return std::pair(!is_device_allocator(entry->first.name), -entry->second.peak.bytes);
  });
  return all;
}

std::vector<std::pair<size_t, size_t>> chosen_moments(const Selection& selection,
                                                      const Heap& heap) {
  if (!selection.request().filter.steps) return {{heap.earlier(), heap.entries().size()}};
  std::vector<std::pair<size_t, size_t>> stretches;
  const std::vector<Step>& steps = selection.profile().steps;
  for (std::uint32_t index = 0; index < steps.size(); ++index) {
    if (!selection.has_step(index)) continue;
    stretches.emplace_back(heap.moment_before(steps[index].host_time.start),
                           heap.moment_before(steps[index].host_time.end));
  }
  return stretches;
}

}  // namespace opscope
