#include "read/memory/xspace_allocations.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "base/parallel.h"
#include "base/text.h"
#include "read/conventions/data_types.h"

namespace opscope::xspace {
namespace {

// Missing text is "(null)". Some Windows builds write a NUL over a value's first character.
std::string repaired(std::string text, Field field) {
  if (text == "(null)") return "";
  if (!text.starts_with('\0')) return text;
  text.erase(0, 1);
  if (field == Field::kShape) return text.ends_with(']') ? "[" + text : "";
  if (field != Field::kAllocatorName) return text == "null)" ? "" : text;
  if (text.starts_with("PU_")) return "G" + text;
  return text.starts_with("pu_host") ? "g" + text : text;
}

Compact<std::int64_t> byte_count(const Stat& stat) {
  const auto bytes = static_cast<std::int64_t>(stat.bits);
  const bool is_integer = stat.type == Stat::kSigned || stat.type == Stat::kUnsigned;
  return is_integer && (bytes == 0 || is_byte_count(bytes)) ? bytes : Compact<std::int64_t>();
}

Compact<double> fraction(const Stat& stat) {
  const double value = stat.type == Stat::kDouble ? std::bit_cast<double>(stat.bits)
                                                  : static_cast<double>(stat.bits);
  return value >= 0 && value <= 1 ? value : Compact<double>();
}

// For one plane, on one thread. It interns each distinct text once, as the builder takes a lock.
class Decoder {
 public:
  Decoder(const Plane& plane, ProfileBuilder& builder) : plane_(plane), builder_(builder) {}

  Allocation decode(const AllocatorEvent& event, TrackId track) {
    Allocation allocation{.time = event.time, .track = track};
    for (WireReader reader({event.message, event.size}); reader.next(kEventStats);) {
      take(parse_stat(reader.bytes()), allocation);
    }
    if (plane_.event_metadata()[event.metadata].name != "MemoryAllocation") {
      allocation.bytes = -allocation.bytes;
    }
    if (allocation.in_use_bytes) {
      allocation.in_use_bytes = *allocation.in_use_bytes + allocation.scratch_bytes.value_or(0);
    }
    return allocation;
  }

 private:
  void take(const Stat& stat, Allocation& allocation) {
    switch (const Field field = plane_.field_of(stat.id)) {
      case Field::kAllocatorName:
        allocation.allocator = text(stat, field);
        break;
      case Field::kTfOp:
        allocation.op = text(stat, field);
        break;
      case Field::kShape:
        allocation.shape = text(stat, field);
        break;
      case Field::kDataType:
        allocation.dtype = data_type(stat.bits);
        break;
      case Field::kAddress:
        allocation.address = stat.bits;
        break;
      case Field::kFragmentation:
        allocation.fragmentation = fraction(stat);
        break;
      case Field::kIgnored:
        if (allocation.allocator == 0) allocation.allocator = numbered_allocator(stat);
        break;
      default:
        take_size(field, byte_count(stat), allocation);
    }
  }

  static void take_size(Field field, Compact<std::int64_t> bytes, Allocation& allocation) {
    if (field == Field::kAllocationBytes) allocation.bytes = bytes.value_or(0);
    if (field == Field::kRequestedBytes) allocation.requested_bytes = bytes;
    if (field == Field::kInUseBytes) allocation.in_use_bytes = bytes;
    if (field == Field::kReservedBytes) allocation.scratch_bytes = bytes;
    if (field == Field::kAvailableBytes) allocation.available_bytes = bytes;
    if (field == Field::kPeakBytes) allocation.lifetime_peak_bytes = bytes;
  }

  StringId text(const Stat& stat, Field field) {
    const auto intern = [&] { return builder_.intern(repaired(plane_.text_of(stat), field)); };
    if (stat.type == Stat::kReference) return remembered(by_reference_, stat.bits, intern);
    return stat.type == Stat::kString ? remembered(by_text_, stat.bytes, intern) : intern();
  }

  StringId data_type(std::uint64_t number) {
    return remembered(data_types_, number,
                      [&] { return builder_.intern(data_type_name(static_cast<int>(number))); });
  }

  // A TPU's allocator has a number and no name.
  StringId numbered_allocator(const Stat& stat) {
    if (!equals_any(plane_.stat_name(stat.id), {"index_on_host", "device_ordinal"})) return 0;
    return remembered(tpus_, stat.bits,
                      [&] { return builder_.intern(fmt::format("TPU:{}", stat.bits)); });
  }

  template <class Key, class Make>
  static StringId remembered(HashMap<Key, StringId>& known, Key key, Make make) {
    const auto found = known.find(key);
    return found != known.end() ? found->second : known[key] = make();
  }

  const Plane& plane_;
  ProfileBuilder& builder_;
  HashMap<std::uint64_t, StringId> by_reference_;
  HashMap<std::string_view, StringId> by_text_;
  HashMap<std::uint64_t, StringId> data_types_;
  HashMap<std::uint64_t, StringId> tpus_;
};

struct Position {
  Duration time{};
  std::uint32_t track = 0;
  std::uint32_t event = 0;
};

std::vector<Position> in_time_order(const std::vector<AllocatorEvents>& tracks) {
  size_t total = 0;
  for (const AllocatorEvents& track : tracks) total += track.events.size();
  std::vector<Position> order;
  order.reserve(total);
  for (std::uint32_t track = 0; track < tracks.size(); ++track) {
    const std::vector<AllocatorEvent>& events = tracks[track].events;
    for (std::uint32_t i = 0; i < events.size(); ++i) order.push_back({events[i].time, track, i});
  }
  std::ranges::stable_sort(order, {}, &Position::time);
  return order;
}

}  // namespace

void add_allocations(const std::vector<AllocatorEvents>& tracks, ProfileBuilder& builder) {
  constexpr size_t kEventsPerTask = 1 << 16;
  const std::vector<Position> order = in_time_order(tracks);
  std::vector<Allocation>& allocations = builder.profile().allocations;
  allocations.resize(order.size());
  parallel_for((order.size() + kEventsPerTask - 1) / kEventsPerTask, [&](size_t task) {
    std::map<const Plane*, Decoder> decoders;
    const size_t end = std::min(order.size(), (task + 1) * kEventsPerTask);
    for (size_t i = task * kEventsPerTask; i < end; ++i) {
      const AllocatorEvents& source = tracks[order[i].track];
      Decoder& decoder = decoders.try_emplace(source.plane, *source.plane, builder).first->second;
      allocations[i] = decoder.decode(source.events[order[i].event], source.track);
    }
  });
}

}  // namespace opscope::xspace
