#include "import/memory/xspace_allocations.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/parallel/parallel.h"
#include "import/names/allocator_events.h"
#include "import/names/data_types.h"

namespace opscope::xspace {
namespace {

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
    finish_allocation(plane_.event_metadata()[event.metadata].name, allocation);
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
      case Field::kDeviceOrdinal:
        if (allocation.allocator == 0) allocation.allocator = tpu_allocator(stat.bits);
        break;
      default:
        if (stat.type == Stat::kSigned || stat.type == Stat::kUnsigned) {
          set_allocation_size(field, static_cast<std::int64_t>(stat.bits), allocation);
        }
    }
  }

  StringId text(const Stat& stat, Field field) {
    const auto intern = [&] {
      return builder_.intern(allocation_text(plane_.text_of(stat), field));
    };
    if (stat.type == Stat::kReference) return remembered(by_reference_, stat.bits, intern);
    return stat.type == Stat::kString ? remembered(by_text_, stat.bytes, intern) : intern();
  }

  StringId data_type(std::uint64_t number) {
    return remembered(data_types_, number,
                      [&] { return builder_.intern(data_type_name(static_cast<int>(number))); });
  }

  StringId tpu_allocator(std::uint64_t ordinal) {
    return remembered(tpus_, ordinal, [&] { return builder_.intern(numbered_allocator(ordinal)); });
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
