#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/string_pool.h"
#include "base/time.h"
#include "model/python.h"
#include "model/track.h"

// What a profile holds about memory.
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

enum class MemoryRole : std::uint8_t {
  kUnknown,
  kWeights,
  kGradients,
  kOptimizer,
  kActivations,
  kInputs,
  kCache,
  kTemporary,
};

constexpr std::array kMemoryRoleNames{"unknown",     "weights", "gradients", "optimizer",
                                      "activations", "inputs",  "cache",     "temporary"};

constexpr std::string_view name_of(MemoryRole role) {
  return kMemoryRoleNames[static_cast<std::size_t>(role)];
}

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
  StringId source = 0;  // The innermost line of Python outside the framework.
  StringId stack = 0;   // Python's frames, the innermost first, with kFrameSeparator between.
  StringId layer = 0;
  // These two only where the file tells. Otherwise they follow from the events around it.
  MemoryRole role = MemoryRole::kUnknown;
  Phase phase = Phase::kOther;
  bool estimated = false;   // Worked out from when a tensor is made and last used.
  bool is_earlier = false;  // It was alive when the capture began. These come first.
  bool is_partial = false;  // The allocator's total leaves out what the file did not see.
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
  std::string source;

  std::optional<std::int64_t> capacity_bytes;
  std::optional<std::int64_t> pool_bytes;
  std::optional<std::int64_t> in_use_bytes;
  std::optional<std::int64_t> lifetime_peak_bytes;
  std::optional<std::int64_t> largest_free_bytes;
  std::optional<std::int64_t> device_free_bytes;  // Outside the pool.
  std::vector<Holding> holdings;
  std::vector<Holding> planned;  // The largest buffers of the compiled program that did not fit.
};

constexpr std::string_view kFrameSeparator = " < ";

// A program that XLA compiled, with what is alive at its own peak. No allocator sees those buffers.
struct CompiledProgram {
  std::string name;
  std::int64_t argument_bytes = 0;
  std::int64_t output_bytes = 0;  // Those that reuse no argument.
  std::int64_t temporary_bytes = 0;
  std::int64_t constant_bytes = 0;
  std::vector<Allocation> buffers;   // All `is_earlier`. The arguments and outputs come first.
  std::size_t boundary_buffers = 0;  // How many those are.

  std::int64_t total_bytes() const {
    return argument_bytes + output_bytes + temporary_bytes + constant_bytes;
  }
};

}  // namespace opscope
