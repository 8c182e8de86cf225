#include "features/placement/shards.h"

#include <fmt/format.h>

#include "base/text/text.h"
#include "base/text/units.h"
#include "import/names/allocators.h"

namespace opscope {
namespace {

constexpr std::int64_t kBfcUnitBytes = 256;

// A size partitioner takes rows = floor(limit / row), then shards = ceil(length / rows).
std::string explain_cut(const std::string& name, const ShardedVariable& variable) {
  const auto shape = variable.shape();
  const auto bytes = variable.requested_bytes();
  if (!variable.seems_complete() || !shape || !bytes) return "";
  const std::int64_t length = (*shape)[variable.cut_axis()];
  const auto count = std::ssize(variable.shards);
  if (length < count) return "";
  const std::int64_t row_bytes = *bytes / length;
  const std::int64_t rows = (length + count - 1) / count;
  const std::int64_t most_rows = (length - 1) / (count - 1);
  std::string text = fmt::format(
      "{} {} is cut into {} shards of {}{} of {} bytes: {} bytes each. A partitioner's limit only "
      "sets the number of shards, and the rows are then spread evenly",
      name, shape_text(shape), count, length % count == 0 ? "" : "at most ", count_of(rows, "row"),
      format_count(row_bytes), format_count(rows * row_bytes));
  if (most_rows < rows) return text + ".";
  return text + fmt::format(", so any max_shard_bytes from {} to {} gives these same shards.",
                            format_count(rows * row_bytes),
                            format_count((most_rows + 1) * row_bytes - 1));
}

std::string explain_rounding(const Variable& shard) {
  const std::int64_t requested = shard.requested_bytes.value_or(0);
  const std::int64_t allocated = shard.allocated_bytes.value_or(0);
  if (requested == 0 || allocated <= requested) return "";
  std::string_view rule = "rounds requests up";
  if (is_bfc_allocator(shard.allocator)) {
    rule = allocated - requested < kBfcUnitBytes
               ? "rounds every request up to a multiple of 256 bytes"
               : "hands out a free block whole unless it is at least twice the request";
  }
  return fmt::format("{} {}, so a shard of {} bytes takes {}.", shard.allocator, rule,
                     format_count(requested), format_count(allocated));
}

}  // namespace

std::string explain_shards(const std::string& name, const ShardedVariable& variable) {
  if (!variable.is_cut()) return "";
  std::string cut = explain_cut(name, variable);
  if (!variable.seems_complete()) {
    cut = fmt::format(
        "The row for {} covers {}; any others are on another device, did not run, or are not in "
        "this file. A partitioner's limit only sets the number of shards, and the rows are then "
        "spread evenly, so a shard is often smaller than the limit.",
        name, count_of(std::ssize(variable.shards), "shard"));
  }
  return std::string(trim(cut + " " + explain_rounding(variable.first())));
}

}  // namespace opscope
