#include "features/memory/failures.h"

#include <algorithm>
#include <array>

#include "import/names/allocators.h"
#include "model/issuing_step.h"

namespace opscope {
namespace {

// A CUDA context and its libraries take up to about this share of a small GPU.
constexpr double kOwnOverheadShare = 0.25;

// Every caching allocator has a few percent spare in small pieces, and no setting frees those.
bool strands_little(const MemoryFailure& record) {
  constexpr std::int64_t kOneIn = 25;
  return record.device_free_bytes && record.pool_bytes && record.in_use_bytes &&
         record.device_free_bytes < record.requested_bytes &&
         (*record.pool_bytes - *record.in_use_bytes) * kOneIn < *record.pool_bytes;
}

}  // namespace

std::string_view name_of(Shortage shortage) {
  constexpr std::array kNames{"", "too_large", "full", "fragmented", "shared"};
  return kNames[static_cast<size_t>(shortage)];
}

std::optional<std::int64_t> Failure::free_bytes() const {
  const std::int64_t in_use = record.in_use_bytes.value_or(0);
  if (record.device_free_bytes) {
    return *record.device_free_bytes +
           std::max<std::int64_t>(record.pool_bytes.value_or(in_use) - in_use, 0);
  }
  if (!record.capacity_bytes || !record.in_use_bytes) return std::nullopt;
  return std::max<std::int64_t>(*record.capacity_bytes - in_use, 0);
}

std::optional<std::int64_t> Failure::foreign_bytes() const {
  if (!record.capacity_bytes || !record.pool_bytes) return std::nullopt;
  const std::int64_t outside_pool = *record.capacity_bytes - *record.pool_bytes;
  if (record.device_free_bytes) {
    return std::max<std::int64_t>(outside_pool - *record.device_free_bytes, 0);
  }
  // The pool had room to grow by the request, so the device must have refused.
  if (!record.requested_bytes || outside_pool < *record.requested_bytes) return std::nullopt;
  return outside_pool - *record.requested_bytes;
}

Shortage Failure::shortage() const {
  if (record.is_harmless || !record.requested_bytes) return Shortage::kUnknown;
  const std::int64_t request = *record.requested_bytes;
  if (record.capacity_bytes && request > *record.capacity_bytes) return Shortage::kTooLarge;
  const std::optional<std::int64_t> free = free_bytes();
  if (!free) return Shortage::kUnknown;
  if (const std::optional<std::int64_t> foreign = foreign_bytes()) {
    const bool is_notable = static_cast<double>(*foreign) >=
                            kOwnOverheadShare * static_cast<double>(*record.capacity_bytes);
    if (!record.device_free_bytes) return is_notable ? Shortage::kShared : Shortage::kFull;
    if (is_notable && *free < request && *free + *foreign >= request) return Shortage::kShared;
  }
  if (*free < request || strands_little(record)) return Shortage::kFull;
  // A limit set by the program, or another process's passing need, can refuse what would fit.
  const std::int64_t largest =
      record.largest_free_bytes.value_or(record.device_free_bytes.value_or(0));
  return largest < request ? Shortage::kFragmented : Shortage::kUnknown;
}

std::vector<Holding> Failure::holdings() const {
  if (!alive.empty()) return alive;
  std::vector<Holding> all;
  Int128 unlisted = record.in_use_bytes.value_or(0);
  for (const MemoryFailure::Holding& blocks : record.holdings) {
    const Int128 bytes = std::min<Int128>(Int128{blocks.count} * blocks.bytes_each, kMostBytes);
    all.push_back({blocks.op, blocks.shape, blocks.dtype, blocks.count, std::nullopt,
                   static_cast<std::int64_t>(bytes)});
    unlisted -= bytes;
  }
  if (unlisted > 0) {
    all.push_back({.op = "(not listed)", .allocated_bytes = static_cast<std::int64_t>(unlisted)});
  }
  sort_holdings(all);
  return all;
}

std::vector<Holding> Failure::planned() const {
  std::vector<Holding> buffers;
  buffers.reserve(record.planned.size());
  for (const MemoryFailure::Holding& buffer : record.planned) {
    buffers.push_back({buffer.op, buffer.shape, buffer.dtype, 1, std::nullopt, buffer.bytes_each});
  }
  return buffers;
}

std::vector<Failure> failures_in(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::vector<Failure> failures;
  for (const MemoryFailure& record : profile.memory_failures) {
    Failure failure{.allocator = {profile.participant, profile.host, profile.rank,
                                  record.allocator.empty() ? "(unnamed)" : record.allocator,
                                  device_of_allocator(record.allocator)},
                    .file = profile.file_number,
                    .record = record};
    if (!selection.request().filter.has_device(failure.allocator.device)) continue;
    if (record.time) {
      if (!selection.has_step(step_holding(profile.steps, *record.time))) continue;
      failure.place = selection.place_of(Interval{*record.time, *record.time});
    }
    if (!record.capacity_bytes) {
      failure.record.capacity_bytes = memory_of(profile, failure.allocator.device);
    }
    failures.push_back(std::move(failure));
  }
  return failures;
}

std::optional<std::int64_t> memory_of(const Profile& profile, std::string_view device) {
  const auto found = std::ranges::find(profile.devices, device, &Device::name);
  if (found == profile.devices.end() || !is_byte_count(found->memory_bytes.value_or(0))) {
    return std::nullopt;
  }
  return found->memory_bytes;
}

}  // namespace opscope
