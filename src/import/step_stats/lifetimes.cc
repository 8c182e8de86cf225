#include "import/step_stats/lifetimes.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <tuple>

#include "base/median.h"
#include "base/nearly_sorted.h"
#include "base/text/text.h"
#include "import/step_stats/graph.h"

namespace opscope::step_stats {
namespace {

struct Buffer {
  Interval life;
  std::int64_t bytes = 0;
  std::uint32_t node = 0;
  const Tensor* tensor = nullptr;
};

// One allocator of one machine, during one run of the graph.
struct Heap {
  Duration end{};
  std::vector<Buffer> recorded;
  std::vector<Buffer> estimated;
  std::map<std::uint64_t, std::int64_t> resident;  // Variables and constants, by address.
  std::vector<std::pair<Duration, std::int64_t>> levels;
};

std::int64_t size_of(const Tensor& tensor) {
  return std::max(tensor.allocated_bytes, tensor.requested_bytes);
}

class LifetimeFinder {
 public:
  explicit LifetimeFinder(Profile& profile) : profile_(profile), outputs_(profile.nodes.size()) {
    sort_nearly_sorted(profile.tensors,
                       [](const Tensor& a, const Tensor& b) { return a.node < b.node; });
    for (const Tensor& tensor : profile.tensors) {
      std::span<const Tensor>& outputs = outputs_[tensor.node];
      outputs = {outputs.empty() ? &tensor : outputs.data(), outputs.size() + 1};
    }
  }

  void find(const NodeMemory& memory) {
    pair_changes(memory.changes);
    follow_tensors();
    for (const auto& [node, allocator, bytes] : memory.levels) {
      heap_of(node, allocator).levels.emplace_back(time_of(node).end, bytes);
    }
    size_t events = 0;
    for (const auto& [key, heap] : heaps_) events += 2 * buffers_of(heap).size();
    profile_.allocations.reserve(events);
    for (const auto& [key, heap] : heaps_) add_heap(std::get<StringId>(key), heap);
  }

 private:
  Interval time_of(std::uint32_t node) const {
    return profile_.interval_of(profile_.nodes[node].event);
  }

  Op op_of(std::uint32_t node) const {
    const OpId op = profile_.label_of(profile_.nodes[node].event).op;
    return op == kNone ? Op() : profile_.ops[op];
  }

  Heap& heap_of(std::uint32_t node, StringId allocator) {
    const std::vector<Interval>& runs = profile_.session_runs;
    const auto later = std::ranges::upper_bound(runs, time_of(node).start, {}, &Interval::start);
    const Device& device =
        profile_.devices[profile_.tracks[profile_.nodes[node].event.track].device];
    const auto [entry, is_new] = heaps_.try_emplace({later - runs.begin(), device.task, allocator});
    if (is_new) entry->second.end = later == runs.begin() ? time_of(node).end : (later - 1)->end;
    return entry->second;
  }

  // Records have no addresses, so a free takes its node's latest open buffer of that size.
  void pair_changes(const std::vector<NodeMemory::Change>& changes) {
    std::map<std::pair<StringId, std::int64_t>, std::vector<size_t>> open;
    for (size_t i = 0; i < changes.size(); ++i) {
      const auto& [node, allocator, time, bytes] = changes[i];
      if (i > 0 && changes[i - 1].node != node) open.clear();
      if (bytes <= -kMostBytes || bytes >= kMostBytes) continue;
      Heap& heap = heap_of(node, allocator);
      std::vector<size_t>& same_size = open[{allocator, std::abs(bytes)}];
      if (bytes > 0) {
        same_size.push_back(heap.recorded.size());
        heap.recorded.push_back(
            {{time, std::max(time, heap.end)}, bytes, node, output_sized(node, allocator, bytes)});
      } else if (!same_size.empty()) {
        Interval& life = heap.recorded[same_size.back()].life;
        life.end = std::max(life.start, time);
        same_size.pop_back();
      }
    }
  }

  const Tensor* output_sized(std::uint32_t node, StringId allocator, std::int64_t bytes) const {
    for (const Tensor& tensor : outputs_[node]) {
      if (tensor.allocator == allocator && size_of(tensor) == bytes) return &tensor;
    }
    return nullptr;
  }

  struct Slot {
    Heap* heap = nullptr;
    size_t index = 0;

    Buffer& buffer() const { return heap->estimated[index]; }
  };

  void follow_tensors() {
    std::vector<std::uint32_t> order(profile_.nodes.size());
    std::iota(order.begin(), order.end(), 0);
    sort_nearly_sorted(order, [&](std::uint32_t a, std::uint32_t b) {
      return time_of(a).start < time_of(b).start;
    });
    std::vector<Slot> by_name(profile_.strings.size());
    std::vector<Slot> inputs;
    for (const std::uint32_t node : order) {
      inputs.clear();
      for (const StringId name : profile_.nodes[node].inputs) {
        const Slot slot = by_name[name];
        // An earlier run's tensor of that name is long gone.
        if (slot.heap == nullptr || slot.heap->end < time_of(node).start) continue;
        inputs.push_back(slot);
        slot.buffer().life.end = std::max(slot.buffer().life.end, time_of(node).end);
      }
      for (const Tensor& tensor : outputs_[node]) by_name[tensor.name] = place(tensor, inputs);
    }
  }

  // Identity, Reshape and in-place ops hand on an input's buffer, which must count once.
  Slot place(const Tensor& tensor, const std::vector<Slot>& inputs) {
    if (size_of(tensor) == 0 || profile_.strings[tensor.dtype] == "resource") return {};
    Heap& heap = heap_of(tensor.node, tensor.allocator);
    const std::string_view type = profile_.strings[op_of(tensor.node).type];
    if (is_variable_type(type) || equals_any(type, {"Const", "HostConst", "ReadVariableOp"})) {
      heap.resident[tensor.address] = size_of(tensor);
    }
    if (!heap.recorded.empty() || heap.resident.contains(tensor.address)) return {};
    for (const Slot input : inputs) {
      const bool is_same = tensor.address != 0 && input.buffer().tensor->address == tensor.address;
      if (input.heap == &heap && is_same) return input;
    }
    heap.estimated.push_back({time_of(tensor.node), size_of(tensor), tensor.node, &tensor});
    return {&heap, heap.estimated.size() - 1};
  }

  static const std::vector<Buffer>& buffers_of(const Heap& heap) {
    return heap.recorded.empty() ? heap.estimated : heap.recorded;
  }

  void add_heap(StringId allocator, const Heap& heap) {
    std::vector<Allocation>& all = profile_.allocations;
    const size_t first = all.size();
    // On a tie, frees come first; a buffer's own never precedes it.
    constexpr Duration kInstant{1};
    for (const Buffer& buffer : buffers_of(heap)) {
      Allocation made = allocation_of(buffer, allocator);
      made.address = all.size();
      made.estimated = heap.recorded.empty();
      Allocation freed = made;
      freed.bytes = -made.bytes;
      freed.time = std::max(buffer.life.end, buffer.life.start + kInstant);
      all.insert(all.end(), {made, freed});
    }
    const std::span<Allocation> events = std::span(all).subspan(first);
    std::ranges::stable_sort(
        events, {}, [](const Allocation& event) { return std::pair(event.time, event.bytes > 0); });
    std::int64_t in_use = 0;
    for (Allocation& event : events) {
      event.in_use_bytes = in_use = std::clamp(in_use + event.bytes, std::int64_t{0}, kMostBytes);
    }
    const std::int64_t before = held_before(heap, events);
    for (Allocation& event : events) event.in_use_bytes = *event.in_use_bytes + before;
  }

  Allocation allocation_of(const Buffer& buffer, StringId allocator) const {
    Allocation allocation{.time = buffer.life.start,
                          .track = profile_.nodes[buffer.node].event.track,
                          .allocator = allocator,
                          .bytes = buffer.bytes,
                          .op = op_of(buffer.node).name};
    if (buffer.tensor == nullptr) return allocation;
    allocation.requested_bytes = buffer.tensor->requested_bytes;
    allocation.dtype = buffer.tensor->dtype;
    allocation.shape = buffer.tensor->shape;
    return allocation;
  }

  // The allocator's own levels less this run's buffers. Clocks blur each, so take the median.
  static std::int64_t held_before(const Heap& heap, std::span<const Allocation> events) {
    std::int64_t resident = 0;
    for (const auto& [address, bytes] : heap.resident) {
      resident = std::min(resident + bytes, kMostBytes);
    }
    std::vector<std::int64_t> gaps;
    for (const auto& [time, bytes] : heap.levels) {
      const auto later = std::ranges::upper_bound(events, time, {}, &Allocation::time);
      gaps.push_back(bytes - (later == events.begin() ? 0 : *(later - 1)->in_use_bytes));
    }
    if (gaps.empty()) return resident;
    return std::max(upper_median_of(std::move(gaps)), resident);
  }

  Profile& profile_;
  std::vector<std::span<const Tensor>> outputs_;  // By node.
  std::map<std::tuple<std::ptrdiff_t, std::string_view, StringId>, Heap> heaps_;
};

}  // namespace

void add_lifetimes(const NodeMemory& memory, Profile& profile) {
  LifetimeFinder(profile).find(memory);
}

}  // namespace opscope::step_stats
