#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/string_pool.h"
#include "base/time.h"
#include "model/memory.h"
#include "model/track.h"

// What a profile holds besides its events.
namespace opscope {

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
