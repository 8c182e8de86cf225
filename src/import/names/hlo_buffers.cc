#include "import/names/hlo_buffers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text/text.h"
#include "import/names/allocation_stacks.h"
#include "import/names/hlo_wire.h"
#include "import/names/model_scopes.h"

namespace opscope {
namespace {

enum AssignmentField : std::uint8_t {
  kLogicalBuffers = 1,
  kBufferAllocations = 3,
  kHeapTraces = 4
};

enum BufferAllocationField : std::uint8_t {
  kAllocationSize = 2,
  kIsThreadLocal = 3,
  kIsParameter = 5,
  kParameterNumber = 6,
  kMaybeLiveOut = 7,
  kMemorySpace = 8,
  kAssignedBuffers = 9,
  kIsConstant = 12,
};

std::int64_t bytes_of(std::string_view message, std::uint64_t field) {
  const auto bytes = static_cast<std::int64_t>(varint_in(message, field));
  // A terabyte, so that no sum can overflow.
  return bytes > 0 && bytes < std::int64_t{1} << 40 ? bytes : 0;
}

// A place in one of the program's allocations, and the logical buffer that lies there.
struct Slot {
  size_t allocation = 0;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  std::uint64_t buffer = 0;
};

// By allocation and offset: how many buffers share it, and the latest of them.
using SlotUsers = std::map<std::pair<size_t, std::int64_t>, std::pair<int, Slot>>;

class BufferReader {
 public:
  BufferReader(std::string_view proto, const HashMap<std::string_view, HloOrigin>& origins,
               ProfileBuilder& builder)
      : assignment_(bytes_in(proto, 3)), origins_(origins), builder_(builder) {
    if (assignment_.empty()) return;
    for (WireReader computations(bytes_in(proto, kProtoModule));
         computations.next(bytes_field(kModuleComputations));) {
      for (WireReader each(computations.bytes());
           each.next(bytes_field(kComputationInstructions));) {
        by_id_[varint_in(each.bytes(), kHloId)] = each.bytes();
        by_name_[bytes_in(each.bytes(), kHloName)] = each.bytes();
      }
    }
    for (WireReader each(assignment_); each.next(bytes_field(kLogicalBuffers));) {
      locations_[varint_in(each.bytes(), 1)] = bytes_in(each.bytes(), 3);
    }
  }

  std::optional<CompiledProgram> read() {
    for (WireReader each(assignment_); each.next(bytes_field(kBufferAllocations));) {
      // Other spaces are small memories on the chip, or the host's.
      if (varint_in(each.bytes(), kIsThreadLocal) == 0 &&
          varint_in(each.bytes(), kMemorySpace) == 0)
        add_allocation(each.bytes());
    }
    if (program_.total_bytes() == 0) return std::nullopt;
    name_boundary();
    program_.boundary_buffers = program_.buffers.size();
    std::int64_t gaps = program_.temporary_bytes;
    for (WireReader each(assignment_); each.next(bytes_field(kHeapTraces));) {
      for (const Slot& slot : alive_at_peak(each.bytes())) add_temporary(slot, gaps);
    }
    for (const Slot& slot : whole_) {
      if (!traced_.contains(slot.allocation)) add_temporary(slot, gaps);
    }
    add_rest("(gaps between buffers)", gaps, MemoryRole::kTemporary);
    add_rest("(constants)", program_.constant_bytes, MemoryRole::kUnknown);
    return std::move(program_);
  }

 private:
  struct Argument {
    Allocation block;
    std::string_view path;
    bool is_donated = false;
    std::uint64_t number = 0;
  };

  std::string_view instruction_of(std::uint64_t buffer) {
    const std::string_view location = locations_[buffer];
    const std::string_view name = bytes_in(location, 2);
    return name.empty() ? by_id_[varint_in(location, 4)] : by_name_[name];
  }

  Allocation describe(std::uint64_t buffer, std::int64_t bytes) {
    const std::string_view instruction = instruction_of(buffer);
    std::string_view shape = bytes_in(instruction, kHloShape);
    for (std::uint64_t index : packed_in(locations_[buffer], 3)) {
      WireReader parts(shape);
      for (shape = {}; parts.next(bytes_field(4)) && shape.empty(); --index) {
        if (index == 0) shape = parts.bytes();
      }
    }
    const TensorType type = type_of_shape(shape);
    const std::string_view name = bytes_in(instruction, kHloName);
    const auto found = origins_.find(name);
    const HloOrigin origin = found == origins_.end() ? HloOrigin() : found->second;
    const std::string_view op = origin.op ? origin.op->name : name;
    const ModelScope scope = scope_of_op(op);
    return {.bytes = bytes,
            .op = builder_.intern(op),
            .dtype = builder_.intern(type.dtype),
            .shape = builder_.intern(fmt::format("[{}]", fmt::join(type.dimensions, ","))),
            .source = builder_.intern(origin.source),
            .layer = builder_.intern(scope.path),
            .phase = scope.phase,
            .is_earlier = true,
            .is_partial = true};
  }

  void add_allocation(std::string_view allocation) {
    const std::int64_t bytes = bytes_of(allocation, kAllocationSize);
    const bool is_argument = varint_in(allocation, kIsParameter) != 0;
    const bool is_output = varint_in(allocation, kMaybeLiveOut) != 0;
    if (bytes == 0) return;
    if (varint_in(allocation, kIsConstant) != 0) {
      program_.constant_bytes += bytes;
      return;
    }
    // Buffers take turns in it. An output's own comes last.
    Slot chosen{.allocation = ++allocations_};
    bool is_parameter = false;
    for (WireReader each(allocation); each.next(bytes_field(kAssignedBuffers));) {
      const Slot slot{allocations_, bytes_of(each.bytes(), 2), bytes_of(each.bytes(), 3),
                      varint_in(each.bytes(), 1)};
      if (!is_argument && !is_output) slots_[slot.buffer] = slot;
      if (is_parameter || slot.bytes < chosen.bytes) continue;
      chosen = slot;
      is_parameter =
          is_argument && bytes_in(instruction_of(slot.buffer), kHloOpcode) == "parameter";
    }
    if (is_argument) {
      program_.argument_bytes += bytes;
      const Allocation block = describe(chosen.buffer, bytes);
      const std::string_view metadata = bytes_in(instruction_of(chosen.buffer), kHloMetadata);
      arguments_.push_back({block, bytes_in(metadata, kMetadataOpName), is_output,
                            varint_in(allocation, kParameterNumber)});
    } else if (is_output) {
      program_.output_bytes += bytes;
      outputs_.push_back(describe(chosen.buffer, bytes));
    } else {
      program_.temporary_bytes += bytes;
      whole_.push_back(chosen);
    }
  }

  // What a step gives back in the same shapes is its state, and the rest its input. Where no name
  // tells more, the first such argument holds the weights, and the others the optimizer's state.
  void name_boundary() {
    std::map<std::pair<std::int64_t, StringId>, std::vector<Allocation*>> unmatched;
    for (Allocation& output : outputs_) unmatched[{output.bytes, output.shape}].push_back(&output);
    std::ranges::stable_sort(arguments_, {}, [](const Argument& each) { return each.number; });
    std::string_view weights;
    for (auto& [block, path, is_donated, number] : arguments_) {
      const std::string_view name = path.substr(0, path.find_first_of(".["));
      std::vector<Allocation*>& twins = unmatched[{block.bytes, block.shape}];
      block.role = role_of_argument(path);
      if (block.role == MemoryRole::kUnknown && !is_mixed_argument(name)) {
        block.role = !is_donated && twins.empty()         ? MemoryRole::kInputs
                     : weights.empty() || weights == name ? MemoryRole::kWeights
                                                          : MemoryRole::kOptimizer;
      }
      if (block.role == MemoryRole::kWeights && weights.empty()) weights = name;
      if (block.role == MemoryRole::kWeights) weight_sizes_.insert(block.bytes);
      block.layer = builder_.intern(layer_of_argument(path));
      block.phase = Phase::kOther;
      program_.buffers.push_back(block);
      if (is_donated || twins.empty()) continue;
      twins.back()->role = block.role;
      twins.back()->layer = block.layer;
      twins.pop_back();
    }
    for (Allocation& output : outputs_) {
      if (output.role == MemoryRole::kUnknown && output.phase != Phase::kOther &&
          !weight_sizes_.empty())
        output.role = role_inside(output);
      program_.buffers.push_back(output);
    }
  }

  MemoryRole role_inside(const Allocation& block) const {
    if (block.phase == Phase::kForward) return MemoryRole::kActivations;
    return block.phase == Phase::kBackward && weight_sizes_.contains(block.bytes)
               ? MemoryRole::kGradients
               : MemoryRole::kTemporary;
  }

  // Follows the compiler's own simulation of its heap, up to `last` events or else to its end.
  // Returns how many events it takes to reach the peak.
  size_t follow_trace(std::string_view trace, size_t last, SlotUsers& places) {
    constexpr std::uint64_t kFree = 1;
    std::int64_t level = 0;
    std::pair<std::int64_t, size_t> peak;
    size_t count = 0;
    for (WireReader events(trace); count < last && events.next(bytes_field(1));) {
      ++count;
      const auto slot = slots_.find(varint_in(events.bytes(), 2));
      if (slot == slots_.end()) continue;
      traced_.insert(slot->second.allocation);
      auto& [users, held] = places[{slot->second.allocation, slot->second.offset}];
      if (varint_in(events.bytes(), 1) != kFree) {
        level += slot->second.bytes - (users++ > 0 ? held.bytes : 0);
        held = slot->second;
      } else if (users > 0 && --users == 0) {
        level -= held.bytes;
      }
      if (level > peak.first) peak = {level, count};
    }
    return peak.second;
  }

  std::vector<Slot> alive_at_peak(std::string_view trace) {
    SlotUsers places;
    const size_t peak = follow_trace(trace, SIZE_MAX, places);
    places.clear();
    follow_trace(trace, peak, places);
    std::vector<Slot> alive;
    for (const auto& [place, use] : places) {
      if (use.first > 0) alive.push_back(use.second);
    }
    return alive;
  }

  void add_temporary(const Slot& slot, std::int64_t& room) {
    if (slot.bytes == 0 || slot.bytes > room) return;
    room -= slot.bytes;
    Allocation& block = program_.buffers.emplace_back(describe(slot.buffer, slot.bytes));
    block.role = role_inside(block);
  }

  void add_rest(std::string_view name, std::int64_t bytes, MemoryRole role) {
    if (bytes == 0) return;
    program_.buffers.push_back({.bytes = bytes,
                                .op = builder_.intern(name),
                                .role = role,
                                .is_earlier = true,
                                .is_partial = true});
  }

  std::string_view assignment_;
  const HashMap<std::string_view, HloOrigin>& origins_;
  ProfileBuilder& builder_;
  HashMap<std::uint64_t, std::string_view> by_id_;  // Instructions.
  HashMap<std::string_view, std::string_view> by_name_;
  HashMap<std::uint64_t, std::string_view> locations_;  // Where each logical buffer is defined.
  HashMap<std::uint64_t, Slot> slots_;                  // Of the temporary ones.
  std::vector<Slot> whole_;                             // Each temporary allocation's largest.
  std::set<size_t> traced_;
  size_t allocations_ = 0;
  std::vector<Argument> arguments_;
  std::vector<Allocation> outputs_;
  std::set<std::int64_t> weight_sizes_;
  CompiledProgram program_;
};

}  // namespace

std::optional<CompiledProgram> program_in(std::string_view proto,
                                          const HashMap<std::string_view, HloOrigin>& origins,
                                          ProfileBuilder& builder) {
  return BufferReader(proto, origins, builder).read();
}

}  // namespace opscope
