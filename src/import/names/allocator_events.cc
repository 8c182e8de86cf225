#include "import/names/allocator_events.h"

namespace opscope {

// Missing text is "(null)". Some Windows builds write a NUL over a value's first character.
std::string allocation_text(std::string text, Field field) {
  if (text == "(null)") return "";
  if (!text.starts_with('\0')) return text;
  text.erase(0, 1);
  if (field == Field::kShape) return text.ends_with(']') ? "[" + text : "";
  if (field != Field::kAllocatorName) return text == "null)" ? "" : text;
  if (text.starts_with("PU_")) return "G" + text;
  return text.starts_with("pu_host") ? "g" + text : text;
}

std::string numbered_allocator(std::uint64_t ordinal) { return "TPU:" + std::to_string(ordinal); }

void set_allocation_size(Field field, std::int64_t bytes, Allocation& allocation) {
  if (bytes != 0 && !is_byte_count(bytes)) return;
  if (field == Field::kAllocationBytes) allocation.bytes = bytes;
  if (field == Field::kRequestedBytes) allocation.requested_bytes = bytes;
  if (field == Field::kInUseBytes) allocation.in_use_bytes = bytes;
  if (field == Field::kReservedBytes) allocation.scratch_bytes = bytes;
  if (field == Field::kAvailableBytes) allocation.available_bytes = bytes;
  if (field == Field::kPeakBytes) allocation.lifetime_peak_bytes = bytes;
}

void finish_allocation(std::string_view event_name, Allocation& allocation) {
  if (event_name != "MemoryAllocation") allocation.bytes = -allocation.bytes;
  // The file counts what a running program has set aside apart from what is allocated.
  if (allocation.in_use_bytes) {
    allocation.in_use_bytes = *allocation.in_use_bytes + allocation.scratch_bytes.value_or(0);
  }
}

}  // namespace opscope
