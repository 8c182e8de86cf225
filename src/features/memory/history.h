#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "derive/selection/option_values.h"
#include "features/facts.h"
#include "features/memory/heaps.h"

namespace opscope {

// Every allocation and free.
struct MemoryHistory {
  static constexpr bool kNeedsMemory = true;

  struct Change {
    Duration time{};
    std::int64_t bytes = 0;
    std::int64_t in_use_bytes = 0;
    Compact<std::int64_t> requested_bytes;
    Compact<std::int64_t> reserved_bytes;
    Compact<double> fragmentation;
    StringId op = 0;
    StringId shape = 0;
    StringId source = 0;
    MemoryRole role = MemoryRole::kUnknown;
  };

  // One allocator's part of one file.
  struct Part {
    std::uint32_t file = 0;
    WideDuration offset{};
    std::int64_t first_bytes = 0;
    StringPool strings;
    std::vector<Change> changes;
  };

  struct Parts {
    std::vector<Part> in_order;

    void merge(Parts&& other) { merge_sorted(in_order, std::move(other.in_order), &Part::file); }
  };

  std::map<AllocatorKey, Parts> allocators;

  static MemoryHistory of(const Selection& selection);
  void merge(MemoryHistory&& other) { merge_values(allocators, std::move(other.allocators)); }
};

// What is alive at the instant that the option `at` gives.
struct MemoryAtTime {
  static constexpr bool kNeedsMemory = true;
  static constexpr bool kUsesOptions = true;

  // From the last of a host's files to have begun by then.
  struct Alive {
    std::uint32_t file = 0;
    std::vector<Holding> holdings;

    void merge(Alive&& other) {
      if (other.file > file) *this = std::move(other);
    }
  };

  std::map<AllocatorKey, Alive> allocators;
  WideDuration end{};  // Of the run.

  static MemoryAtTime of(const Selection& selection);
  void merge(MemoryAtTime&& other);
};

inline constexpr Option kAt{"at", "TIME", "Show what is alive at this instant, as in 12.5ms or 2s",
                            TimeValue{.bare_unit = "us", .most = std::chrono::days(100)}};

}  // namespace opscope
