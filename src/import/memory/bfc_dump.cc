#include "import/memory/bfc_dump.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/memory/sizes.h"

namespace opscope {
namespace {

// Recent versions round their totals to two decimals of a unit, and to one of a KiB.
constexpr std::int64_t kRoundingParts = 20;
constexpr std::int64_t kCloseParts = 200;

template <class Chunks>
std::int64_t sum_of(const Chunks& chunks) {
  Int128 sum = 0;
  for (const auto& [kind, count] : chunks) sum += Int128{kind.second} * count;
  return static_cast<std::int64_t>(std::min<Int128>(sum, kMostBytes));
}

bool agrees(std::int64_t sum, std::optional<std::int64_t> stated) {
  if (!stated) return sum > 0;
  return std::abs(sum - *stated) <= *stated / (*stated < (1 << 20) ? kRoundingParts : kCloseParts);
}

}  // namespace

bool BfcDump::begins_with(std::string_view line) { return contains(line, "Bin (256):"); }

bool BfcDump::add(std::string_view line) {
  const bool is_own = begins_with(line) || add_chunk(line) || add_total(line);
  has_begun_ = has_begun_ || is_own;
  return is_own;
}

bool BfcDump::add_chunk(std::string_view line) {
  static const RE2 kChunk(
      R"((InUse|Chunk|Free) +at (?:0x)?[0-9a-fA-F]+ of size (\d{1,15})(?: by op (\S+))?)",
      RE2::Latin1);
  static const RE2 kSummary(R"((\d{1,9}) Chunks of size (\d{1,15}) totalling)", RE2::Latin1);
  static const RE2 kRegion(R"(Next region of size (\d{1,15}))", RE2::Latin1);
  if (!contains(line, " of size ")) return false;
  std::int64_t bytes = 0;
  if (std::string state, op; RE2::PartialMatch(line, kChunk, &state, &bytes, &op)) {
    if (state == "Free") {
      free_bytes_ = std::min(free_bytes_ + bytes, kMostBytes);
      largest_free_bytes_ = std::max(largest_free_bytes_, bytes);
    } else {
      ++listed_[{op == "UNKNOWN" ? "" : to_valid_utf8(op), bytes}];
    }
  } else if (std::int64_t count = 0; RE2::PartialMatch(line, kSummary, &count, &bytes)) {
    summarised_[{"", bytes}] = count;
  } else if (RE2::PartialMatch(line, kRegion, &bytes)) {
    region_bytes_ = std::min(region_bytes_ + bytes, kMostBytes);
  } else {
    return false;
  }
  return true;
}

bool BfcDump::add_total(std::string_view line) {
  static const RE2 kTotal(
      R"((?:^|\s)(Limit|InUse|MaxInUse|LargestFreeBlock|Total bytes in pool|)"
      R"(total_region_allocated_bytes_|Sum Total of in-use chunks): +([\d.]+(?:[KMGT]i)?B?))",
      RE2::Latin1);
  std::string name;
  std::string size;
  if (!RE2::PartialMatch(line, kTotal, &name, &size)) return false;
  if (name == "total_region_allocated_bytes_") name = "Total bytes in pool";
  if (const auto bytes = parse_size(size)) totals_.try_emplace(name, *bytes);
  return true;
}

std::optional<std::int64_t> BfcDump::total(std::string_view name) const {
  const auto found = totals_.find(name);
  return found == totals_.end() ? std::nullopt : std::optional(found->second);
}

// A log can lose lines, and threads can mix two dumps, so a list counts only if it adds up.
void BfcDump::describe(MemoryFailure& failure) const {
  if (!has_begun_) return;
  const auto stated = total("InUse") ? total("InUse") : total("Sum Total of in-use chunks");
  const bool list_is_whole = stated && agrees(sum_of(listed_), stated);
  const Chunks& chunks = list_is_whole || summarised_.empty() ? listed_ : summarised_;
  const std::int64_t sum = sum_of(chunks);
  failure.in_use_bytes = stated && agrees(sum, stated) ? sum : stated;
  if (sum < kMostBytes && sum <= failure.in_use_bytes.value_or(sum)) {
    for (const auto& [kind, count] : chunks) {
      failure.holdings.push_back({.op = kind.first, .count = count, .bytes_each = kind.second});
    }
  }
  failure.capacity_bytes = total("Limit");
  failure.lifetime_peak_bytes = total("MaxInUse");
  if (failure.lifetime_peak_bytes) {
    failure.lifetime_peak_bytes = std::max(failure.lifetime_peak_bytes, failure.in_use_bytes);
  }
  failure.pool_bytes = total("Total bytes in pool");
  if (list_is_whole) {
    failure.largest_free_bytes = largest_free_bytes_;
    if (!failure.pool_bytes) failure.pool_bytes = std::max(region_bytes_, sum + free_bytes_);
  } else if (total("LargestFreeBlock") > 0) {
    failure.largest_free_bytes = total("LargestFreeBlock");
  }
}

}  // namespace opscope
