#include "features/memory/history.h"

#include <algorithm>

#include "features/memory/memory_facts.h"

namespace opscope {
namespace {

MemoryHistory::Part history_of(const Selection& selection, const Heap& heap) {
  const Profile& profile = selection.profile();
  MemoryHistory::Part part{.file = profile.file_number, .offset = profile.offset};
  std::vector<StringId> copies(profile.strings.size());
  const auto copy = [&](StringId id) {
    return copies[id] != 0 ? copies[id] : copies[id] = part.strings.intern(profile.strings[id]);
  };
  for (const auto& [first, last] : chosen_moments(selection, heap)) {
    if (part.changes.empty()) part.first_bytes = heap.level_at(first);
    for (size_t entry = first; entry < last; ++entry) {
      const Allocation& event = heap.event(entry);
      const Allocation& block = heap.subject(entry);
      const bool has_pool = event.reserved_bytes.value_or(0) > 0;
      part.changes.push_back(
          {event.time, heap.change(entry), heap.entries()[entry].level, block.requested_bytes,
           has_pool ? event.reserved_bytes : Compact<std::int64_t>(), event.fragmentation,
           block.bytes > 0 ? copy(heap.op_of(block)) : 0, block.bytes > 0 ? copy(block.shape) : 0,
           block.bytes > 0 ? copy(block.source) : 0, heap.role_of(entry)});
    }
  }
  return part;
}

}  // namespace

MemoryHistory MemoryHistory::of(const Selection& selection) {
  MemoryHistory history;
  for (const Heap& heap : selection.shared<Heaps>().all) {
    Part part = history_of(selection, heap);
    if (!part.changes.empty()) history.allocators[heap.key()].in_order.push_back(std::move(part));
  }
  return history;
}

MemoryAtTime MemoryAtTime::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const WideDuration time = *kAt.in(selection.request().options) - profile.offset;
  MemoryAtTime facts{.end = profile.offset + profile.length};
  if (time < Duration()) return facts;
  for (const Heap& heap : selection.shared<Heaps>().all) {
    const size_t moment =
        heap.moment_before(narrow(std::min<WideDuration>(time, kTimeLimit)) + Duration(1));
    facts.allocators[heap.key()] = {profile.file_number, heap.alive_at(moment)};
  }
  return facts;
}

void MemoryAtTime::merge(MemoryAtTime&& other) {
  end = std::max(end, other.end);
  merge_values(allocators, std::move(other.allocators));
}

}  // namespace opscope
