#include "import/memory/sightings.h"

#include <algorithm>
#include <map>

#include "base/hash_map.h"
#include "base/text/text.h"
#include "import/names/allocators.h"
#include "import/names/own_track.h"

namespace opscope {
namespace {

void describe_block(const Allocation& seen, Allocation& block) {
  block.shape = seen.shape;
  block.dtype = seen.dtype;
  if (seen.role != MemoryRole::kUnknown) block.role = seen.role;
  if (seen.layer != 0) block.layer = seen.layer;
}

// Follows one allocator's events beside the tensors that were seen at its addresses.
class AddressMatcher {
 public:
  // Returns the blocks that no event allocates.
  std::vector<Allocation> match(std::span<Allocation> events, std::span<const Allocation> seen) {
    for (Allocation& event : events) {
      for (; !seen.empty() && seen.front().time < event.time; seen = seen.subspan(1))
        see(seen.front());
      if (event.address) follow(event);
    }
    for (const Allocation& tensor : seen) see(tensor);
    // On a CPU, PyTorch reports no free of a block that it did not see allocated. One that was gone
    // by the end is left out: steps repeat, and later ones have what took its place.
    std::vector<Allocation> kept;
    for (const auto& [block, is_freed] : earlier_) {
      const bool lasts = block.role == MemoryRole::kWeights || block.role == MemoryRole::kOptimizer;
      if (is_freed || lasts || events.empty() || block.time >= events.back().time)
        kept.push_back(block);
    }
    return kept;
  }

 private:
  struct Earlier {
    Allocation block;  // With the time at which it was last seen.
    bool is_freed = false;
  };

  void see(const Allocation& tensor) {
    const std::uint64_t address = *tensor.address;
    if (const auto used = used_.find(address); used != used_.end()) {
      if (used->second != nullptr) describe_block(tensor, *used->second);
      return;
    }
    const auto [entry, is_new] = untouched_.try_emplace(address, earlier_.size());
    if (is_new) earlier_.push_back({tensor});
    describe_block(tensor, earlier_[entry->second].block);
    earlier_[entry->second].block.time = tensor.time;
  }

  void follow(Allocation& event) {
    const auto [entry, is_new] = used_.try_emplace(*event.address);
    entry.value() = event.bytes > 0 ? &event : nullptr;
    if (!is_new || event.bytes >= 0) return;
    const auto [old, is_unseen] = untouched_.try_emplace(*event.address, earlier_.size());
    if (is_unseen) earlier_.push_back({{.address = event.address}});
    earlier_[old->second].block.bytes = -event.bytes;
    earlier_[old->second].is_freed = true;
  }

  HashMap<std::uint64_t, Allocation*> used_;  // Null once it is freed.
  HashMap<std::uint64_t, size_t> untouched_;
  std::vector<Earlier> earlier_;
};

// Without addresses, two countings cannot be joined. The fuller one stands for both.
std::vector<Allocation> fullest_census(std::span<const Allocation> seen) {
  std::map<Duration, Int128> totals;
  for (const Allocation& tensor : seen) totals[tensor.time] += tensor.bytes;
  Duration fullest{};
  Int128 most = 0;
  for (const auto& [time, total] : totals) {
    if (total < most) continue;
    fullest = time;
    most = total;
  }
  std::vector<Allocation> kept;
  std::ranges::copy_if(seen, std::back_inserter(kept),
                       [&](const Allocation& tensor) { return tensor.time == fullest; });
  return kept;
}

// The program's arguments and outputs were among the arrays that were seen. The rest lie beside it.
void add_to_program(std::vector<Allocation> seen, CompiledProgram& program) {
  std::map<std::pair<std::int64_t, MemoryRole>, std::vector<Allocation*>> waiting;
  for (Allocation& buffer : std::span(program.buffers).first(program.boundary_buffers))
    waiting[{buffer.bytes, buffer.role}].push_back(&buffer);
  const auto take = [&](const Allocation& tensor, MemoryRole role) {
    const auto found = waiting.find({tensor.bytes, role});
    if (found == waiting.end() || found->second.empty()) return false;
    if (role == MemoryRole::kUnknown) describe_block(tensor, *found->second.back());
    found->second.pop_back();
    return true;
  };
  std::erase_if(seen, [&](const Allocation& tensor) {
    return tensor.role != MemoryRole::kUnknown && take(tensor, tensor.role);
  });
  std::ranges::stable_sort(seen, std::greater(), &Allocation::role);
  std::erase_if(seen, [&](const Allocation& tensor) {
    for (size_t role = 0; role < kMemoryRoleNames.size(); ++role) {
      if (take(tensor, static_cast<MemoryRole>(role))) return true;
    }
    return false;
  });
  program.buffers.insert(program.buffers.end(), seen.begin(), seen.end());
  for (Allocation& buffer : program.buffers) buffer.is_partial = false;
}

// The one that holds the most, since a device can have several.
StringId allocator_on(std::string_view device, Profile& profile) {
  HashMap<StringId, std::int64_t> peaks;
  for (const Allocation& event : profile.allocations) {
    std::int64_t& peak = peaks[event.allocator];
    peak = std::max(peak, event.in_use_bytes.value_or(0));
  }
  std::pair<std::int64_t, StringId> best{
      -1, profile.strings.intern(device == "CPU:0" ? "CPU" : device)};
  for (const auto& [allocator, peak] : peaks) {
    const std::string_view name = profile.strings[allocator];
    if (device_of_allocator(name) == device && !contains(name, "host"))
      best = std::max(best, {peak, allocator});
  }
  return best.second;
}

void add_to_allocator(std::string_view device, std::vector<Allocation> seen, TrackId track,
                      Profile& profile) {
  const StringId allocator = allocator_on(device, profile);
  std::vector<Allocation>& all = profile.allocations;
  const auto rest = std::ranges::stable_partition(
      all, [&](const Allocation& event) { return event.allocator != allocator; });
  std::vector<Allocation> events(rest.begin(), rest.end());
  all.erase(rest.begin(), rest.end());

  const auto unplaced = std::ranges::stable_partition(
      seen, [](const Allocation& tensor) { return static_cast<bool>(tensor.address); });
  std::vector<Allocation> earlier = fullest_census(unplaced);
  for (Allocation& block : earlier) block.is_earlier = true;
  const bool has_addresses = unplaced.begin() != seen.begin();
  if (!has_addresses && !profile.programs.empty() &&
      device_of_allocator(profile.strings[profile.programs.front().buffers.front().allocator]) ==
          device) {
    add_to_program(earlier, profile.programs.front());
    if (events.empty()) return;
  }
  if (has_addresses) {
    std::ranges::copy(AddressMatcher().match(events, std::span(seen.begin(), unplaced.begin())),
                      std::back_inserter(earlier));
  }
  if (track == kNone) earlier.clear();
  const bool has_totals = !events.empty() && !events.front().is_partial;
  for (Allocation& block : earlier) {
    block.time = events.empty() ? Duration() : events.front().time;
    block.track = events.empty() ? track : events.front().track;
    block.allocator = allocator;
    block.is_earlier = true;
  }
  events.insert(events.begin(), earlier.begin(), earlier.end());
  if (!has_totals && track != kNone) {
    add_up_levels(events);
    // With no addresses and no events, nothing is known of what a step allocates.
    for (Allocation& event : events) event.is_partial = !has_addresses;
  }
  all.insert(all.end(), events.begin(), events.end());
  std::ranges::stable_sort(all, {}, &Allocation::time);
}

}  // namespace

std::optional<Sighting> parse_sighting(std::string_view text, Duration time, StringPool& strings) {
  const std::vector<std::string_view> fields = own_event_fields(text);
  std::vector<std::string_view> place = split(fields[4], " ");
  place.resize(3);
  const std::int64_t bytes = parse_number<std::int64_t>(place[1]).value_or(0);
  if (fields[2] != "tensor" || !is_byte_count(bytes)) return std::nullopt;
  const std::string_view dtype = before_first(fields[1], "[");
  const size_t role = std::ranges::find(kMemoryRoleNames, fields[3]) - kMemoryRoleNames.begin();
  return Sighting{std::string(place[0]),
                  {.time = time,
                   .bytes = bytes,
                   .address = parse_number<std::uint64_t>(place[2]),
                   .dtype = strings.intern(dtype),
                   .shape = strings.intern(fields[1].substr(dtype.size())),
                   .layer = strings.intern(fields[0]),
                   .role = static_cast<MemoryRole>(role % kMemoryRoleNames.size())}};
}

void add_sightings(std::vector<Sighting> sightings, TrackId track, Profile& profile) {
  // Each takes a pass over the allocations, and no process drives more.
  constexpr size_t kMostDevices = 17;
  std::map<std::string, std::vector<Allocation>> by_device;
  Int128 total = 0;
  for (Sighting& each : sightings) {
    total += each.block.bytes;
    if (total < kMostBytes && (by_device.size() < kMostDevices || by_device.contains(each.device)))
      by_device[std::move(each.device)].push_back(each.block);
  }
  for (auto& [device, seen] : by_device) add_to_allocator(device, std::move(seen), track, profile);
}

void add_up_levels(std::span<Allocation> events) {
  HashMap<std::uint64_t, std::int64_t> alive;
  std::int64_t level = 0;
  for (Allocation& event : events) {
    std::int64_t change = event.bytes;
    if (event.address) {
      const std::int64_t bytes = std::max<std::int64_t>(event.bytes, 0);
      change = bytes - std::exchange(alive[*event.address], bytes);
      if (bytes == 0) alive.erase(*event.address);
    }
    event.in_use_bytes = level = std::clamp<std::int64_t>(level + change, 0, kMostBytes);
  }
}

}  // namespace opscope
