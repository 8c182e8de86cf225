#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "derive/activity/source_lines.h"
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
  MemoryRole role = MemoryRole::kUnknown;
  std::string source;
  std::string stack;
  std::string layer;
};

// The largest first.
void sort_holdings(std::vector<Holding>& holdings);

// Adds up those that agree in their role and in these fields, and if `by_size` in their blocks'
// size too. The largest come first.
std::vector<Holding> summed_by(const std::vector<Holding>& holdings,
                               std::initializer_list<std::string Holding::*> fields,
                               bool by_size = false);

// One allocator's events in a profile, with each allocation matched to its free.
class Heap {
 public:
  struct Entry {
    std::uint32_t allocation = 0;   // Among all of them.
    std::uint32_t partner = kNone;  // The entry that frees it, or that it frees.
    std::int64_t level = 0;         // Bytes in use afterwards.
    StringId layer = 0;             // Among the heap's own.
    Phase phase = Phase::kOther;
    MemoryRole role = MemoryRole::kUnknown;
  };

  // `chosen` are indices into `all`, which must outlive it.
  Heap(const Selection& selection, AllocatorKey key, const std::vector<Allocation>& all,
       const std::vector<std::uint32_t>& chosen);

  const AllocatorKey& key() const { return key_; }
  const std::vector<Entry>& entries() const { return entries_; }
  const Allocation& event(std::size_t entry) const { return (*all_)[entries_[entry].allocation]; }
  // The allocation that the entry makes or frees, as far as the profile has it.
  const Allocation& subject(std::size_t entry) const;
  std::int64_t change(std::size_t entry) const;
  std::string_view text(StringId id) const { return profile_->strings[id]; }
  std::string_view layer_of(std::size_t entry) const { return layers_[entries_[entry].layer]; }
  MemoryRole role_of(std::size_t entry) const {
    const std::uint32_t partner = entries_[entry].partner;
    return entries_[event(entry).bytes <= 0 && partner != kNone ? partner : entry].role;
  }
  // How many entries stand for blocks from before the capture. They come first.
  std::size_t earlier() const { return earlier_; }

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
  // The last event of its thread to have started by then; kNone if there is none.
  EventIndex event_at(const Allocation& allocation) const;
  // These three are in roles.cc.
  void find_phases(const Selection& selection);
  void find_roles();
  void find_weights_by_size();
  std::vector<Holding> grouped(const std::vector<std::uint32_t>& entries) const;

  const Profile* profile_;
  const SourceLines* lines_;
  const std::vector<Allocation>* all_;
  AllocatorKey key_;
  std::vector<Entry> entries_;
  StringPool layers_;
  std::size_t earlier_ = 0;
  std::int64_t first_level_ = 0;
};

// Those of the selected devices. Refers to the profile, so it is for `Selection::shared` only.
struct Heaps {
  std::vector<Heap> all;
  std::optional<Heap> program;  // The buffers of the largest compiled program.

  static Heaps of(const Selection& selection);
};

constexpr std::string_view kBeforeCapture = "(before the capture)";

}  // namespace opscope
