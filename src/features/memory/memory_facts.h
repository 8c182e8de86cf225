#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "features/facts.h"
#include "features/memory/failures.h"
#include "features/memory/heaps.h"
#include "features/memory/savings.h"

namespace opscope {

struct StepMemory {
  std::int64_t step = 0;
  Place place;
  std::int64_t floor_bytes = 0;  // The least in use at any instant of the step.
  std::int64_t peak_bytes = 0;

  auto order() const { return std::tie(place.file, place.start); }
};

struct Peak {
  std::int64_t bytes = 0;
  std::uint32_t file = 0;
  std::optional<Place> place;  // None in a log, where the peak is the failure.
  std::vector<Holding> holdings;
  std::optional<double> fragmentation;
  std::vector<Saving> savings;

  // What the allocator added to the requests, among the blocks for which both are known.
  std::optional<std::int64_t> rounding_bytes() const;
};

// Free memory that a request could not use, because it lay in small pieces.
struct Stranded {
  std::int64_t bytes = 0;
  std::int64_t in_use_bytes = 0;
  Place place;

  auto operator<=>(const Stranded&) const = default;
};

struct AllocatorFacts {
  Peak peak;
  std::optional<std::int64_t> lifetime_peak_bytes;
  std::optional<std::int64_t> capacity_bytes;
  std::optional<std::int64_t> reserved_bytes;  // The most that its pool held.
  std::optional<Stranded> stranded;
  std::int64_t allocations = 0;
  bool estimated = false;
  bool is_lower_bound = false;  // Memory was in use that the file does not tell of.
  bool is_of_failure = false;   // The moment of a failure is all that is known.
  std::vector<StepMemory> steps;
  std::vector<Holding> kept;  // Allocated after the first step and before the last; never freed.

  void merge(AllocatorFacts&& other);

  std::optional<double> share_of_capacity(std::int64_t bytes) const;
  // From each step's floor to the next, leaving out the first step, which sets things up.
  std::vector<std::int64_t> rises() const;
  std::optional<std::int64_t> median_rise() const;
};

// A compiled program's own need, which is the same on each device that runs it.
struct ProgramMemory {
  AllocatorKey allocator;
  std::string name;
  std::array<std::int64_t, 4> bytes{};  // Arguments, outputs, temporaries and constants.
  std::vector<Holding> holdings;        // Only for the largest of a file.

  auto order() const { return std::tie(allocator, name, bytes); }
};

struct MemoryFacts {
  static constexpr bool kNeedsMemory = true;

  std::map<AllocatorKey, AllocatorFacts> allocators;
  std::vector<Failure> failures;  // In file order.
  std::vector<ProgramMemory> programs;
  bool has_expandable_segments = false;

  static MemoryFacts of(const Selection& selection);
  void merge(MemoryFacts&& other);

  using Ranked = std::vector<const std::pair<const AllocatorKey, AllocatorFacts>*>;
  // The devices' before the host's, and the higher peak first.
  Ranked ranked() const;
};

// The stretches of a heap's entries that --steps lets through, as pairs of moments.
std::vector<std::pair<std::size_t, std::size_t>> chosen_moments(const Selection& selection,
                                                                const Heap& heap);

}  // namespace opscope
