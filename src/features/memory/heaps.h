#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "features/inventory.h"

namespace opscope {

// One allocator of one host or rank, in any of its files.
struct AllocatorKey {
  std::uint32_t participant = 0;
  std::string host;
  std::optional<std::int64_t> rank;
  std::string name;
  std::string device;

  auto operator<=>(const AllocatorKey&) const = default;
};

// Blocks of one size and origin that are in use together.
struct Holding {
  std::string op;
  std::string shape;
  std::string dtype;
  std::optional<std::int64_t> count;  // Unknown in a row that stands for many.
  std::optional<std::int64_t> requested_bytes;
  std::int64_t allocated_bytes = 0;
  bool feeds_pipeline = false;
};

// The largest first.
void sort_holdings(std::vector<Holding>& holdings);

// One allocator's events in a profile, with each allocation matched to its free.
class Heap {
 public:
  struct Entry {
    std::uint32_t allocation = 0;   // Among the profile's.
    std::uint32_t partner = kNone;  // The entry that frees it, or that it frees.
    std::int64_t level = 0;         // Bytes in use afterwards.
  };

  Heap(const Profile& profile, AllocatorKey key, const std::vector<std::uint32_t>& allocations);

  const AllocatorKey& key() const { return key_; }
  const std::vector<Entry>& entries() const { return entries_; }
  const Allocation& event(std::size_t entry) const {
    return profile_->allocations[entries_[entry].allocation];
  }
  // The allocation that the entry makes or frees, as far as the profile has it.
  const Allocation& subject(std::size_t entry) const;
  std::int64_t change(std::size_t entry) const;

  // A moment is the number of entries that have happened.
  std::size_t moment_before(Duration time) const;
  std::int64_t level_at(std::size_t moment) const {
    return moment == 0 ? first_level_ : entries_[moment - 1].level;
  }

  // Adds up to `level_at(moment)`, with one row for all that is older than the capture.
  std::vector<Holding> alive_at(std::size_t moment) const;
  // What was allocated between two moments and never freed.
  std::vector<Holding> kept_from(std::size_t first, std::size_t last) const;

  // The op that the file names, else the one that its thread was running.
  StringId op_of(const Allocation& allocation) const;

 private:
  void match_frees();
  void find_levels();
  std::vector<Holding> grouped(const std::vector<std::uint32_t>& entries) const;

  const Profile* profile_;
  AllocatorKey key_;
  std::vector<Entry> entries_;
  std::int64_t first_level_ = 0;
};

// Those of the selected devices. Refers to the profile, so it is for `Selection::shared` only.
struct Heaps {
  std::vector<Heap> all;

  static Heaps of(const Selection& selection);
};

constexpr std::string_view kBeforeCapture = "(before the capture)";

}  // namespace opscope
