#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/string_pool.h"
#include "base/time.h"
#include "profile/track.h"

// What a profile holds besides its events.
namespace opscope {

struct Allocation {
  Duration time{};
  TrackId track = kNone;
  StringId allocator = 0;
  std::int64_t bytes = 0;  // Negative for a free.
  std::optional<std::int64_t> requested_bytes;
  std::optional<std::uint64_t> address;
  StringId op = 0;
  StringId dtype = 0;
  StringId shape = 0;
  // The allocator's state afterwards.
  std::optional<std::int64_t> in_use_bytes;
  std::optional<std::int64_t> reserved_bytes;
  std::optional<std::int64_t> available_bytes;
  std::optional<std::int64_t> lifetime_peak_bytes;
  std::optional<double> fragmentation;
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
