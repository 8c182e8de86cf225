#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "features/memory/heaps.h"

namespace opscope {

// Why an allocator turned a request down.
enum class Shortage : std::uint8_t {
  kUnknown,
  kTooLarge,    // It is more than the whole capacity.
  kFull,        // It is more than all that was free.
  kFragmented,  // Enough was free, but in no one piece.
  kShared,      // Something outside the allocator held the memory.
};

// Empty when unknown.
std::string_view name_of(Shortage shortage);

struct Failure {
  AllocatorKey allocator;
  std::uint32_t file = 0;
  std::optional<Place> place;
  MemoryFailure record;
  std::vector<Holding> alive;  // Where the allocator's events tell.

  // All that the allocator could have used, in however many pieces.
  std::optional<std::int64_t> free_bytes() const;
  // Held by other processes, or by this one outside the allocator.
  std::optional<std::int64_t> foreign_bytes() const;
  Shortage shortage() const;
  // Adds up to the bytes in use, where those are known.
  std::vector<Holding> holdings() const;
  // The largest buffers of the compiled program that did not fit.
  std::vector<Holding> planned() const;
};

// Those on the selected devices and in the selected steps.
std::vector<Failure> failures_in(const Selection& selection);

// What the device's own description gives.
std::optional<std::int64_t> memory_of(const Profile& profile, std::string_view device);

}  // namespace opscope
