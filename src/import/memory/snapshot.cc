// PyTorch's memory snapshot: the blocks at the time of the dump, and the history that led there.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/hash_map.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/memory/pickle.h"
#include "import/memory/sightings.h"
#include "import/names/allocation_stacks.h"
#include "import/reader.h"

namespace opscope {
namespace {

// What `record` adds to a snapshot that it saves at a failure.
constexpr std::string_view kOwnKey = "opscope";
// A convolution that is refused scratch space takes another algorithm, and the program goes on.
constexpr size_t kAllocationsAfterRefusal = 2;

struct AddressRange {
  std::uint64_t address = 0;
  std::int64_t bytes = 0;  // Negative where the pool shrinks.
};

// One device's part of the file.
struct DeviceHistory {
  struct PoolChange {
    size_t moment = 0;  // How many allocations and frees came before it.
    AddressRange range;
  };

  StringId allocator = 0;
  TrackId track = kNone;
  std::vector<AddressRange> segments;  // At the end, as are the blocks.
  std::vector<Allocation> blocks;
  std::vector<PoolChange> pool_changes;
  std::vector<std::pair<size_t, MemoryFailure>> failures;  // Each with its moment.
};

// The largest piece of the pool that is free after the first `moment` of the events.
std::int64_t largest_gap(const DeviceHistory& device, std::span<const Allocation> events,
                         size_t earlier, size_t moment) {
  HashMap<std::uint64_t, std::int64_t> alive;
  for (const Allocation& event : events.first(moment)) {
    if (event.bytes > 0) alive[*event.address] = event.bytes;
    if (event.bytes <= 0) alive.erase(*event.address);
  }
  std::map<std::uint64_t, int> edges;
  const auto add = [&](AddressRange range, int sign) {
    const int change = range.bytes < 0 ? -sign : sign;
    edges[range.address] += change;
    edges[range.address + std::abs(range.bytes)] -= change;
  };
  for (const AddressRange& segment : device.segments) add(segment, 1);
  for (const auto& [when, range] : device.pool_changes) {
    if (earlier + when >= moment) add(range, -1);
  }
  for (const auto& [address, bytes] : alive) add({address, bytes}, -1);
  std::uint64_t largest = 0;
  std::uint64_t from = 0;
  int cover = 0;
  for (const auto& [address, change] : edges) {
    if (cover > 0) largest = std::max(largest, address - from);
    cover += change;
    from = address;
  }
  return static_cast<std::int64_t>(std::min<std::uint64_t>(largest, kMostBytes));
}

class SnapshotReader {
 public:
  SnapshotReader(Stream& file, Reading& reading) : pickle_(file), reading_(reading) {}

  void read() {
    Profile& profile = reading_.profile();
    profile.framework = Framework::kPyTorch;
    const Value root = pickle_.root();
    // Before PyTorch 2.0 it was the list of segments alone.
    const Value segments = field(root, "segments");
    for (const Value segment : pickle_.items(segments == Value() ? root : segments))
      add_segment(segment);
    const auto traces = pickle_.items(field(root, "device_traces"));
    size_t entries = 0;
    for (size_t number = 0; number < traces.size(); ++number) {
      const size_t size = pickle_.items(traces[number]).size();
      if (size > 0) device(static_cast<std::int64_t>(number));
      entries += size;
    }
    pickle_.charge(entries * sizeof(Allocation) / 8);
    profile.allocations.reserve(entries + blocks_);
    for (auto& [number, history] : devices_) {
      add_history(history, std::cmp_less(number, traces.size()) ? traces[number] : Value());
    }
    if (profile.allocations.empty() && profile.memory_failures.empty()) {
      throw Error(
          "it is a memory snapshot with no blocks and no history.\nCall this before the program "
          "allocates: torch.cuda.memory._record_memory_history()");
    }
    if (untimed_ > 0) {
      profile.warnings.push_back(
          {"bad-time", "this snapshot has no times, so each entry counts as a microsecond."});
    }
    if (const auto setting =
            pickle_.integer(field(field(root, "allocator_settings"), "expandable_segments")))
      profile.has_expandable_segments = *setting != 0;
    add_own_notes(field(root, kOwnKey));
  }

 private:
  using Value = Pickle::Value;

  Value field(Value dict, std::string_view key) { return pickle_.get(dict, pickle_.string(key)); }

  std::int64_t size_in(Value dict, Value key) {
    const std::int64_t bytes = pickle_.integer(pickle_.get(dict, key)).value_or(0);
    return is_byte_count(bytes) ? bytes : 0;
  }

  std::uint64_t address_in(Value dict, Value key, std::uint64_t otherwise = 0) {
    const std::optional<std::int64_t> address = pickle_.integer(pickle_.get(dict, key));
    return address >= 0 ? static_cast<std::uint64_t>(address.value_or(0)) : otherwise;
  }

  DeviceHistory& device(std::int64_t number) {
    constexpr std::int64_t kMostDevices = 1024;
    if (number < 0 || number >= kMostDevices) throw Error("it has a device {}.", number);
    const auto [entry, is_new] = devices_.try_emplace(number);
    if (is_new) {
      ProfileBuilder& builder = reading_.builder;
      const std::string name = fmt::format("GPU:{}", number);
      entry->second.allocator = builder.intern(name);
      entry->second.track = builder.add_track(builder.process(name), builder.device(name), "Memory",
                                              Track::Role::kAsync);
    }
    return entry->second;
  }

  // An allocation with all that its stack tells.
  Allocation with_stack(Value frames) {
    const auto [entry, is_new] = stacks_.try_emplace(pickle_.identity(frames));
    if (!is_new) return entry->second;
    std::vector<StackFrame> stack;
    for (const Value frame : pickle_.items(frames)) {
      stack.push_back({pickle_.text(pickle_.get(frame, filename_)),
                       pickle_.text(pickle_.get(frame, name_)),
                       pickle_.integer(pickle_.get(frame, line_)).value_or(0)});
    }
    const StackMeaning meaning = meaning_of_stack(stack);
    has_python_ = has_python_ || meaning.has_python;
    ProfileBuilder& builder = reading_.builder;
    const size_t known = reading_.profile().strings.size();
    entry.value() = {.op = builder.intern(meaning.op),
                     .source = builder.intern(meaning.source),
                     .stack = builder.intern(meaning.stack),
                     .role = meaning.role,
                     .phase = meaning.phase};
    if (entry->second.stack >= known) pickle_.charge(meaning.stack.size());
    return entry->second;
  }

  void add_segment(Value segment) {
    const std::int64_t total = size_in(segment, pickle_.string("total_size"));
    if (total == 0) return;
    DeviceHistory& history = device(pickle_.integer(field(segment, "device")).value_or(0));
    std::uint64_t next = address_in(segment, pickle_.string("address"));
    history.segments.push_back({next, total});
    for (const Value block : pickle_.items(field(segment, "blocks"))) {
      const std::int64_t size = size_in(block, size_);
      const std::uint64_t address = address_in(block, pickle_.string("address"), next);
      next = address + size;
      if (size == 0 || !pickle_.text(field(block, "state")).starts_with("active")) continue;
      pickle_.charge(sizeof(Allocation));
      // PyTorch 2.0 has the frames one level down.
      const auto uses = pickle_.items(field(block, "history"));
      Allocation& alive = history.blocks.emplace_back(
          with_stack(pickle_.get(uses.empty() ? block : uses.front(), frames_)));
      const std::int64_t requested = size_in(block, pickle_.string("requested_size"));
      alive.bytes = requested > 0 ? requested : size;
      alive.address = address;
      ++blocks_;
    }
  }

  Duration time_of(Value entry, Duration previous) {
    const std::optional<std::int64_t> us = pickle_.integer(pickle_.get(entry, time_us_));
    if (!us) return std::chrono::microseconds(++untimed_);
    if (!first_us_) {
      first_us_ = us;
      reading_.profile().origin = WideDuration(Int128{*us} * 1'000'000);
    }
    const WideDuration since((Int128{*us} - *first_us_) * 1'000'000);
    return narrow(std::clamp<WideDuration>(since, previous, kTimeLimit));
  }

  void add_failure(DeviceHistory& history, Value entry, Duration time, size_t moment) {
    // A search for the largest batch can fail thousands of times, and each is costly to describe.
    constexpr size_t kMostFailures = 16;
    if (history.failures.size() == kMostFailures) history.failures.pop_back();
    const Allocation request = with_stack(pickle_.get(entry, frames_));
    const StringPool& strings = reading_.profile().strings;
    history.failures.emplace_back(
        moment,
        MemoryFailure{
            .allocator = std::string(strings[history.allocator]),
            .is_harmless = contains(strings[request.op], "conv") ||
                           contains(before_first(strings[request.stack], kFrameSeparator), "conv"),
            .time = time,
            .requested_bytes = size_in(entry, size_),
            .op = std::string(strings[request.op]),
            .source = std::string(strings[request.source]),
            .device_free_bytes = size_in(entry, pickle_.string("device_free"))});
  }

  // Appends the history's events. Returns the blocks that it does not show being allocated.
  std::vector<Allocation> add_events(DeviceHistory& history, std::span<const Value> entries) {
    std::vector<Allocation>& events = reading_.profile().allocations;
    const size_t first = events.size();
    const auto action_of = [&](Value entry) { return pickle_.get(entry, action_); };
    // A program can leave either out of the history.
    Value free = pickle_.string("free_completed");
    if (std::ranges::find(entries, free, action_of) == entries.end())
      free = pickle_.string("free_requested");
    const Value alloc = pickle_.string("alloc");
    HashMap<std::uint64_t, size_t> alive;
    std::vector<Allocation> earlier;
    Duration time = untimed_ > 0 ? Duration() : -kTimeLimit;
    for (const Value entry : entries) {
      const Value action = action_of(entry);
      const std::string_view name = pickle_.text(action);
      if (action != alloc && action != free && name != "oom" && !name.starts_with("segment_"))
        continue;
      time = time_of(entry, time);
      const AddressRange range{address_in(entry, addr_), size_in(entry, size_)};
      if (name == "oom") add_failure(history, entry, time, events.size() - first);
      if (range.bytes == 0 || name == "oom") continue;
      if (action != alloc && action != free) {
        const int sign = equals_any(name, {"segment_alloc", "segment_map"}) ? 1 : -1;
        history.pool_changes.push_back(
            {events.size() - first, {range.address, sign * range.bytes}});
        continue;
      }
      Allocation event = with_stack(pickle_.get(entry, frames_));
      if (action == alloc) {
        alive[range.address] = events.size();
      } else if (const auto block = alive.find(range.address); block == alive.end()) {
        earlier.push_back({.bytes = range.bytes, .address = range.address});
      } else {
        // Without stacks for frees, each has that of its allocation.
        if (event.stack != 0 && event.stack == events[block->second].stack) event = {};
        alive.erase(block);
      }
      event.time = time;
      event.bytes = action == alloc ? range.bytes : -range.bytes;
      event.address = range.address;
      events.push_back(event);
    }
    for (const Allocation& block : history.blocks) {
      if (!alive.contains(*block.address)) earlier.push_back(block);
    }
    return earlier;
  }

  // The history is a ring, and can begin midway. So its first state follows from the last.
  void add_history(DeviceHistory& history, Value trace) {
    std::vector<Allocation>& all = reading_.profile().allocations;
    const auto first = std::ssize(all);
    std::vector<Allocation> earlier = add_events(history, pickle_.items(trace));
    const bool has_history = std::ssize(all) > first;
    for (Allocation& block : earlier) {
      block.is_earlier = true;
      block.time = has_history ? all[first].time : Duration();
    }
    all.insert(all.begin() + first, earlier.begin(), earlier.end());
    const std::span<Allocation> events = std::span(all).subspan(first);
    for (Allocation& event : events) {
      event.track = history.track;
      event.allocator = history.allocator;
      event.is_partial = !has_history;
      if (event.bytes > 0) event.requested_bytes = event.bytes;
      // The backward pass runs on a thread of its own, with no Python.
      if (event.bytes > 0 && event.stack == 0 && !event.is_earlier && has_python_)
        event.phase = Phase::kBackward;
    }
    add_up_levels(events);
    describe_pool(history, events, earlier.size());
  }

  void describe_pool(DeviceHistory& history, std::span<Allocation> events, size_t earlier) {
    Int128 first_pool = 0;
    for (const AddressRange& segment : history.segments) first_pool += segment.bytes;
    for (const auto& change : history.pool_changes) first_pool -= change.range.bytes;
    const auto as_bytes = [](Int128 bytes) {
      return static_cast<std::int64_t>(std::clamp<Int128>(bytes, 0, kMostBytes));
    };
    Int128 pool = first_pool;
    auto change = history.pool_changes.begin();
    for (size_t index = 0; index < events.size(); ++index) {
      for (; change != history.pool_changes.end() && earlier + change->moment <= index; ++change)
        pool += change->range.bytes;
      events[index].reserved_bytes = as_bytes(pool);
    }
    const auto level = [](const Allocation& event) { return *event.in_use_bytes; };
    if (const auto peak = std::ranges::max_element(events, {}, level);
        peak != events.end() && *peak->reserved_bytes > level(*peak)) {
      const auto gap =
          static_cast<double>(largest_gap(history, events, earlier, peak - events.begin() + 1));
      peak->fragmentation =
          std::max(1 - (gap / static_cast<double>(*peak->reserved_bytes - level(*peak))), 0.0);
    }
    for (auto& [when, failure] : history.failures) {
      const size_t moment = earlier + when;
      pool = first_pool;
      // The allocator gives back what it can, and only then fails.
      for (const auto& each : history.pool_changes) {
        if (each.moment < when || (each.moment == when && each.range.bytes < 0))
          pool += each.range.bytes;
      }
      failure.pool_bytes = as_bytes(pool);
      failure.in_use_bytes = moment == 0 ? 0 : level(events[moment - 1]);
      failure.largest_free_bytes = std::max(std::min(largest_gap(history, events, earlier, moment),
                                                     as_bytes(pool - *failure.in_use_bytes)),
                                            failure.device_free_bytes.value_or(0));
      failure.is_harmless =
          failure.is_harmless &&
          std::cmp_greater_equal(
              std::ranges::count_if(events.subspan(moment),
                                    [](const Allocation& each) { return each.bytes > 0; }),
              kAllocationsAfterRefusal);
      reading_.profile().memory_failures.push_back(std::move(failure));
    }
  }

  void add_own_notes(Value notes) {
    Profile& profile = reading_.profile();
    const auto capacities = pickle_.items(field(notes, "capacities"));
    for (const auto& [number, history] : devices_) {
      if (std::cmp_less(number, capacities.size()))
        profile.devices[profile.tracks[history.track].device].memory_bytes =
            pickle_.integer(capacities[number]);
    }
    std::vector<Sighting> sightings;
    for (const Value tensor : pickle_.items(field(notes, "tensors"))) {
      pickle_.charge(pickle_.text(tensor).size() + sizeof(Sighting));
      if (auto sighting =
              parse_sighting(to_valid_utf8(pickle_.text(tensor)), kTimeLimit, profile.strings))
        sightings.push_back(*sighting);
    }
    add_sightings(std::move(sightings), kNone, profile);
  }

  Pickle pickle_;
  Reading& reading_;
  const Value action_ = pickle_.string("action");
  const Value addr_ = pickle_.string("addr");
  const Value size_ = pickle_.string("size");
  const Value time_us_ = pickle_.string("time_us");
  const Value frames_ = pickle_.string("frames");
  const Value filename_ = pickle_.string("filename");
  const Value name_ = pickle_.string("name");
  const Value line_ = pickle_.string("line");
  std::map<std::int64_t, DeviceHistory> devices_;
  HashMap<std::uint64_t, Allocation> stacks_;
  std::optional<std::int64_t> first_us_;
  std::int64_t untimed_ = 0;
  size_t blocks_ = 0;
  bool has_python_ = false;
};

bool recognise_snapshot(std::string_view head, Detection& detection) {
  // One that `record` saved at a failure matters more than the trace beside it.
  constexpr size_t kFirstKeyBytes = 32;
  const bool is_own = contains(head.substr(0, kFirstKeyBytes), kOwnKey);
  detection.lacks_events = !is_own;
  return is_pickle(head) && (is_own || contains_any(head, {"device_traces", "total_size"}));
}

}  // namespace

const Reader kSnapshotReader{
    .format = Format::kSnapshot,
    .name = "memory-snapshot",
    .syntax = Syntax::kBinary,
    .recognise = recognise_snapshot,
    .read_stream = [](Stream& file, Reading& reading) { SnapshotReader(file, reading).read(); }};

}  // namespace opscope
