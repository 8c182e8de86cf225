#include "analysis/diff/peak_memory.h"

#include <algorithm>

#include "base/text.h"

namespace opscope {
namespace {

// "GPU_0_bfc" and "GPU:0" are; "gpu_host_bfc" and "bfc_cpu_allocator_for_gpu" are not.
bool is_on_accelerator(std::string_view allocator) {
  const std::string name = to_lower(allocator);
  return contains_any(name, {"gpu", "tpu", "bfc"}) && !contains_any(name, {"host", "cpu"});
}

}  // namespace

PeakMemory PeakMemory::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  IntervalSet chosen;
  for (const Interval window : selection.windows()) chosen.append(window);
  std::map<StringId, Int128> in_use;
  std::map<StringId, Int128> peaks;
  for (const Allocation& allocation : profile.allocations) {
    Int128& now = in_use[allocation.allocator];
    now = allocation.in_use_bytes ? *allocation.in_use_bytes : now + allocation.bytes;
    if (selection.request().filter.steps &&
        chosen.overlapping({allocation.time, allocation.time + Duration(1)}).empty()) {
      continue;
    }
    peaks[allocation.allocator] = std::max(peaks[allocation.allocator], now);
  }
  PeakMemory memory;
  for (const auto& [allocator, peak] : peaks) {
    memory.bytes.emplace(profile.strings[allocator], std::min<Int128>(peak, INT64_MAX));
  }
  return memory;
}

void PeakMemory::merge(const PeakMemory& other) {
  for (const auto& [name, peak] : other.bytes) bytes[name] = std::max(bytes[name], peak);
}

std::optional<std::int64_t> PeakMemory::headline(bool on_accelerator) const {
  std::optional<std::int64_t> highest;
  for (const auto& [allocator, peak] : bytes) {
    if (is_on_accelerator(allocator) == on_accelerator) {
      highest = std::max(highest.value_or(0), peak);
    }
  }
  return highest;
}

}  // namespace opscope
