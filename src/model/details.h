#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/string_pool.h"
#include "base/time.h"
#include "model/track.h"

// What a profile holds besides its events.
namespace opscope {

// An optional number in the space of the number, since a profile can hold millions of allocations.
template <class Number>
class Compact {
 public:
  // NOLINTBEGIN(*-explicit-constructor): it stands in for std::optional.
  Compact() = default;
  Compact(Number value) : value_(value) {}
  Compact(std::optional<Number> maybe) : value_(maybe.value_or(kAbsent)) {}
  // NOLINTEND(*-explicit-constructor)

  explicit operator bool() const { return value_ != kAbsent; }
  Number operator*() const { return value_; }
  Number value_or(Number fallback) const { return *this ? value_ : fallback; }
  std::optional<Number> get() const { return *this ? std::optional(value_) : std::nullopt; }

 private:
  static constexpr Number kAbsent = std::numeric_limits<Number>::max();
  Number value_ = kAbsent;
};

// No allocator hands out a pebibyte. Sizes past that are garbage, and their sums could overflow.
constexpr std::int64_t kMostBytes = std::int64_t{1} << 50;
constexpr bool is_byte_count(std::int64_t bytes) { return bytes > 0 && bytes < kMostBytes; }

// An allocation or a free.
struct Allocation {
  Duration time{};
  TrackId track = kNone;
  StringId allocator = 0;
  std::int64_t bytes = 0;  // Negative for a free, and zero for a free of unstated size.
  Compact<std::int64_t> requested_bytes;
  Compact<std::uint64_t> address;  // Or any other number that its free shares.
  StringId op = 0;
  StringId dtype = 0;
  StringId shape = 0;
  bool estimated = false;  // Worked out from when a tensor is made and last used.
  // The allocator's state afterwards.
  Compact<std::int64_t> in_use_bytes;
  Compact<std::int64_t> scratch_bytes;   // The part of that which a running program has set aside.
  Compact<std::int64_t> reserved_bytes;  // Its pool: what it has taken from the device.
  Compact<std::int64_t> available_bytes;
  Compact<std::int64_t> lifetime_peak_bytes;
  Compact<double> fragmentation;  // The share of the pool's free bytes outside its largest block.
};

// A request that an allocator turned down, with whatever it said about its state.
struct MemoryFailure {
  // Blocks of one size and origin.
  struct Holding {
    std::string op;
    std::string dtype;
    std::string shape;
    std::int64_t count = 1;
    std::int64_t bytes_each = 0;
  };

  std::string allocator;
  bool is_harmless = false;          // The caller had another way, and carried on.
  std::optional<std::int64_t> line;  // In a log.
  std::optional<Duration> time;      // In a trace.
  std::optional<std::int64_t> requested_bytes;
  std::string op;
  std::string dtype;
  std::string shape;

  std::optional<std::int64_t> capacity_bytes;
  std::optional<std::int64_t> pool_bytes;
  std::optional<std::int64_t> in_use_bytes;
  std::optional<std::int64_t> lifetime_peak_bytes;
  std::optional<std::int64_t> largest_free_bytes;
  std::optional<std::int64_t> device_free_bytes;  // Outside the pool.
  std::vector<Holding> holdings;
  std::vector<Holding> planned;  // The largest buffers of the compiled program that did not fit.
};

// A variable of a TensorFlow graph, or one shard of one.
struct Variable {
  enum class Access : std::uint8_t { kUnknown, kSparse, kDense };

  std::string name;
  std::uint32_t device = kNone;
  bool is_resource = false;
  std::string dtype;
  std::optional<std::vector<std::int64_t>> shape;
  std::string allocator;
  std::optional<std::int64_t> requested_bytes;
  std::optional<std::int64_t> allocated_bytes;
  Access access = Access::kUnknown;
  std::optional<std::int64_t> gathered_bytes;  // In the mean run of the graph.
};

// An output of a graph node.
struct Tensor {
  StringId name = 0;  // As consumers spell it: "node" or "node:1".
  std::uint32_t node = 0;
  StringId dtype = 0;
  StringId shape = 0;  // "[50,2]"; empty when unknown.
  StringId allocator = 0;
  std::int64_t requested_bytes = 0;
  std::int64_t allocated_bytes = 0;
  std::int64_t allocation_id = 0;
  std::uint64_t address = 0;
  bool has_single_reference = false;
};

// One execution of a graph node, in a profile that records dataflow.
struct Node {
  EventRef event;
  std::vector<StringId> inputs;
};

struct CounterSample {
  Duration time{};
  std::uint32_t process = 0;
  StringId counter = 0;
  StringId series = 0;
  double value = 0;
};

// A point of a flow, of an object's life, or of anything else that a trace viewer draws.
struct Mark {
  char phase = 0;  // As in the Trace Event Format.
  bool binds_to_enclosing = false;
  TrackId track = kNone;
  Duration time{};
  StringId name = 0;
  StringId category = 0;
  StringId id = 0;
  std::string_view arguments;

  bool is_flow() const { return phase == 's' || phase == 't' || phase == 'f'; }
};

}  // namespace opscope
