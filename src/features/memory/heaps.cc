#include "features/memory/heaps.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/hash_map.h"
#include "import/names/allocators.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

// PyTorch reports memory shared with a DataLoader's workers as the CPU's, outside its total.
bool is_outside_total(const Allocation& allocation) {
  return allocation.bytes > 0 && allocation.in_use_bytes && *allocation.in_use_bytes == 0;
}

bool is_plausible(const Allocation& allocation) {
  const std::int64_t level = allocation.in_use_bytes.value_or(0);
  return allocation.track != kNone && -kMostBytes < allocation.bytes &&
         allocation.bytes < kMostBytes && level >= 0 && level < kMostBytes;
}

}  // namespace

void sort_holdings(std::vector<Holding>& holdings) {
  std::ranges::sort(holdings, {}, [](const Holding& holding) {
    return std::tuple_cat(std::tuple(-holding.allocated_bytes),
                          std::tie(holding.op, holding.shape, holding.count, holding.dtype,
                                   holding.role, holding.stack, holding.source, holding.layer));
  });
}

std::vector<Holding> summed_by(const std::vector<Holding>& holdings,
                               std::initializer_list<std::string Holding::*> fields, bool by_size) {
  const auto add = [](std::optional<std::int64_t> a, std::optional<std::int64_t> b) {
    return a || b ? std::optional(std::min(a.value_or(0) + b.value_or(0), kMostBytes))
                  : std::nullopt;
  };
  std::map<std::tuple<MemoryRole, std::int64_t, std::vector<std::string_view>>, size_t> places;
  std::vector<Holding> sums;
  for (const Holding& each : holdings) {
    std::vector<std::string_view> key;
    for (const auto field : fields) key.emplace_back(each.*field);
    const std::int64_t size =
        by_size && each.count > 0
            ? each.requested_bytes.value_or(each.allocated_bytes) / each.count.value_or(1)
            : 0;
    const auto [place, is_new] = places.try_emplace({each.role, size, std::move(key)}, sums.size());
    if (is_new) {
      sums.push_back(each);
      continue;
    }
    Holding& sum = sums[place->second];
    sum.count = add(sum.count, each.count);
    sum.requested_bytes = add(sum.requested_bytes, each.requested_bytes);
    sum.allocated_bytes = std::min(sum.allocated_bytes + each.allocated_bytes, kMostBytes);
  }
  sort_holdings(sums);
  return sums;
}

Heap::Heap(const Selection& selection, AllocatorKey key, const std::vector<Allocation>& all,
           const std::vector<std::uint32_t>& chosen)
    : profile_(&selection.profile()),
      lines_(&selection.shared<SourceLines>()),
      all_(&all),
      key_(std::move(key)) {
  entries_.reserve(chosen.size());
  HashSet<std::uint64_t> outside;
  for (const std::uint32_t index : chosen) {
    const Allocation& allocation = all[index];
    if (is_outside_total(allocation)) {
      outside.insert(allocation.address.value_or(0));
    } else if (outside.empty() || outside.erase(allocation.address.value_or(0)) == 0 ||
               allocation.bytes > 0) {
      entries_.push_back({.allocation = index});
    }
  }
  while (earlier_ < entries_.size() && event(earlier_).is_earlier) ++earlier_;
  match_frees();
  find_levels();
  find_phases(selection);
  find_roles();
  find_weights_by_size();
}

EventIndex Heap::event_at(const Allocation& allocation) const {
  if (allocation.is_earlier || !profile_->tracks[allocation.track].on_host()) return kNone;
  const std::vector<Duration>& starts = profile_->tracks[allocation.track].start;
  const auto later = std::ranges::upper_bound(starts, allocation.time);
  return later == starts.begin() ? kNone : static_cast<EventIndex>(later - starts.begin() - 1);
}

void Heap::match_frees() {
  HashMap<std::uint64_t, std::uint32_t> by_address;
  // Early PyTorch gives no address; the latest block of a size is the likeliest to go.
  HashMap<std::uint64_t, std::vector<std::uint32_t>> by_size;
  for (std::uint32_t entry = 0; entry < entries_.size(); ++entry) {
    const Allocation& current = event(entry);
    std::uint32_t earlier = kNone;
    if (current.address) {
      if (const auto open = by_address.find(*current.address); open != by_address.end()) {
        earlier = open->second;
        by_address.erase(open);
      }
      if (current.bytes > 0) by_address[*current.address] = entry;
    } else if (auto& open = by_size[static_cast<std::uint64_t>(std::abs(current.bytes))];
               current.bytes > 0) {
      open.push_back(entry);
    } else if (!open.empty()) {
      earlier = open.back();
      open.pop_back();
    }
    if (earlier == kNone) continue;
    // An address that is handed out again was freed, even if nobody saw it.
    entries_[earlier].partner = entry;
    if (current.bytes <= 0) entries_[entry].partner = earlier;
  }
}

// Where the file gives no totals, the least that explains its frees was in use at the start.
void Heap::find_levels() {
  std::int64_t level = 0;
  std::int64_t lowest = 0;
  for (size_t entry = 0; entry < entries_.size(); ++entry) {
    level = event(entry).in_use_bytes.value_or(
        std::clamp(level + change(entry), -kMostBytes, kMostBytes));
    lowest = std::min(lowest, level);
    entries_[entry].level = level;
  }
  for (Entry& entry : entries_) entry.level -= lowest;
  first_level_ = earlier_ < entries_.size()
                     ? std::max<std::int64_t>(entries_[earlier_].level - change(earlier_), 0)
                     : level;
  for (size_t entry = 0; entry < earlier_; ++entry) entries_[entry].level = first_level_;
}

const Allocation& Heap::subject(size_t entry) const {
  const std::uint32_t partner = entries_[entry].partner;
  return event(event(entry).bytes <= 0 && partner != kNone ? partner : entry);
}

std::int64_t Heap::change(size_t entry) const {
  const std::int64_t bytes = event(entry).bytes;
  return bytes != 0 ? bytes : -subject(entry).bytes;
}

size_t Heap::moment_before(Duration time) const {
  const auto time_of = [&](const Entry& entry) { return (*all_)[entry.allocation].time; };
  return std::max<size_t>(std::ranges::lower_bound(entries_, time, {}, time_of) - entries_.begin(),
                          earlier_);
}

std::vector<Holding> Heap::alive_at(size_t moment) const {
  const std::int64_t scratch = moment == 0 ? 0 : event(moment - 1).scratch_bytes.value_or(0);
  std::int64_t unexplained = std::max<std::int64_t>(level_at(moment) - scratch, 0);
  std::vector<std::uint32_t> alive;
  // The newest first: where the total has no room for a block, its free went unrecorded.
  for (auto entry = static_cast<std::uint32_t>(moment); entry-- > 0;) {
    if (entries_[entry].partner < moment) continue;
    const std::int64_t bytes = event(entry).bytes;
    if (bytes <= 0 || bytes > unexplained) continue;
    unexplained -= bytes;
    alive.push_back(entry);
  }
  std::vector<Holding> holdings = grouped(alive);
  if (unexplained > 0) {
    holdings.push_back({.op = std::string(kBeforeCapture), .allocated_bytes = unexplained});
  }
  if (scratch > 0)
    holdings.push_back({.op = "(a program's scratch space)",
                        .allocated_bytes = scratch,
                        .role = MemoryRole::kTemporary});
  sort_holdings(holdings);
  return holdings;
}

std::vector<Holding> Heap::kept_from(size_t first, size_t last) const {
  std::vector<std::uint32_t> kept;
  for (auto entry = static_cast<std::uint32_t>(first); entry < last; ++entry) {
    if (entries_[entry].partner == kNone && event(entry).bytes > 0) kept.push_back(entry);
  }
  std::vector<Holding> holdings = grouped(kept);
  sort_holdings(holdings);
  return holdings;
}

std::vector<Holding> Heap::grouped(const std::vector<std::uint32_t>& entries) const {
  const StringPool& strings = profile_->strings;
  std::map<std::tuple<std::array<StringId, 6>, MemoryRole, std::int64_t>, Holding> groups;
  for (const std::uint32_t entry : entries) {
    const Allocation& block = event(entry);
    const StringId op = op_of(block);
    const EventIndex running = event_at(block);
    const StringId source = block.source != 0 || running == kNone
                                ? block.source
                                : lines_->line_of({block.track, running});
    const auto [group, is_new] = groups.try_emplace(
        {{op, block.shape, block.dtype, source, block.stack, entries_[entry].layer},
         entries_[entry].role,
         block.requested_bytes.value_or(block.bytes)});
    Holding& holding = group->second;
    if (is_new) {
      holding = {.op = std::string(op == 0 && block.is_earlier ? kBeforeCapture : strings[op]),
                 .shape = std::string(strings[block.shape]),
                 .dtype = std::string(strings[block.dtype]),
                 .feeds_pipeline =
                     running != kNone && profile_->tracks[block.track].feeds_pipeline[running],
                 .role = entries_[entry].role,
                 .source = std::string(strings[source]),
                 .stack = std::string(strings[block.stack]),
                 .layer = std::string(layer_of(entry))};
    }
    holding.count = holding.count.value_or(0) + 1;
    holding.allocated_bytes = std::min(holding.allocated_bytes + block.bytes, kMostBytes);
    if (block.requested_bytes) {
      holding.requested_bytes =
          std::min(holding.requested_bytes.value_or(0) + *block.requested_bytes, kMostBytes);
    }
  }
  std::vector<Holding> holdings;
  holdings.reserve(groups.size());
  for (auto& [key, holding] : groups) holdings.push_back(std::move(holding));
  return holdings;
}

// In PyTorch the innermost op is nearly always aten::empty; the outermost is what the user called.
StringId Heap::op_of(const Allocation& allocation) const {
  if (allocation.op != 0) return allocation.op;
  // Python's own limit on a stack. A forged one must not make this quadratic.
  constexpr int kFurthest = 1000;
  StringId found = 0;
  EventIndex up = event_at(allocation);
  for (int hops = 0; up != kNone && hops < kFurthest; ++hops) {
    const Track& track = profile_->tracks[allocation.track];
    const OpId op = profile_->label_of(track, up).op;
    if (op != kNone && allocation.time <= track.end(up)) {
      const StringId name = profile_->ops[op].name;
      if (found == 0 || names::kAtenOps.has(profile_->strings[name])) found = name;
    }
    up = track.parent[up];
  }
  return found;
}

Heaps Heaps::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::map<AllocatorKey, std::vector<std::uint32_t>> by_key;
  HashMap<std::uint64_t, std::vector<std::uint32_t>*> known;  // By allocator and device.
  for (std::uint32_t index = 0; index < profile.allocations.size(); ++index) {
    const Allocation& allocation = profile.allocations[index];
    if (!is_plausible(allocation)) continue;
    const std::uint32_t device = profile.tracks[allocation.track].device;
    std::vector<std::uint32_t>*& events = known[std::uint64_t{allocation.allocator} << 32 | device];
    if (events == nullptr) {
      const std::string_view name = profile.strings[allocation.allocator];
      std::string own = device_of_allocator(name);
      if (own.empty() && profile.devices[device].is_gpu()) own = profile.devices[device].name;
      events = &by_key[{profile.participant, profile.host_of(profile.devices[device]), profile.rank,
                        std::string(name.empty() ? "(unnamed)" : name), std::move(own)}];
    }
    events->push_back(index);
  }
  Heaps heaps;
  const Filter& filter = selection.request().filter;
  for (const auto& [key, events] : by_key) {
    if (!filter.has_device(key.device)) continue;
    if (!filter.has_host(profile.host) && !filter.has_host(key.host)) continue;
    heaps.all.emplace_back(selection, key, profile.allocations, events);
  }
  if (!profile.programs.empty() && filter.has_host(profile.host)) {
    const std::vector<Allocation>& buffers = profile.programs.front().buffers;
    const std::string name(profile.strings[buffers.front().allocator]);
    const AllocatorKey key{profile.participant, profile.host, profile.rank, name,
                           device_of_allocator(name)};
    std::vector<std::uint32_t> every(buffers.size());
    std::iota(every.begin(), every.end(), 0);
    if (filter.has_device(key.device)) heaps.program.emplace(selection, key, buffers, every);
  }
  return heaps;
}

}  // namespace opscope
