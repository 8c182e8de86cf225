#include "import/value_limits.h"

#include <algorithm>
#include <cmath>

namespace opscope {
namespace {

// A terabyte in one copy is past any device, and it takes millions of those to overflow a sum.
constexpr std::int64_t kMostCopiedBytes = std::int64_t{1} << 40;
// A file's allocations together, with room left to add up its frees and those of other ranks.
constexpr std::int64_t kMostAllocatedBytes = std::int64_t{1} << 59;
// Some programs number their steps by the clock, in nanoseconds. Two of these can be subtracted.
constexpr std::int64_t kHighestNumber = (std::int64_t{1} << 62) - 1;
// Of one op, or of one device in a second.
constexpr double kMostFlopsOrBytes = 1e24;

class ValueCheck {
 public:
  std::int64_t forgotten() const { return forgotten_; }

  void check(Device& device) {
    constexpr int kHighestCapability = 10'000;
    keep_within(device.compute_major, 0, kHighestCapability);
    keep_within(device.compute_minor, 0, kHighestCapability);
    keep_within(device.cores, 0, INT32_MAX);
    keep_within(device.clock_khz, 0, INT32_MAX);
    keep_within(device.memory_bytes, 0, kMostBytes);
    for (std::optional<double>* rate : {&device.memory_bytes_per_second, &device.peak_flops}) {
      // Zero is a writer's way to leave it open.
      if (*rate != 0.0) keep_within(*rate, 1.0, kMostFlopsOrBytes);
    }
  }

  void check(Label& label) {
    keep_within(label.step_number, -kHighestNumber, kHighestNumber);
    keep_within(label.work.bytes, 0, kMostCopiedBytes);
    if (!is_within(label.work.shape.shared_bytes, 0U, std::uint64_t{kMostCopiedBytes})) {
      label.work.shape.shared_bytes = 0;
    }
    for (double* amount : {&label.cost.flops, &label.cost.bytes}) {
      if (!is_within(*amount, 0.0, kMostFlopsOrBytes)) *amount = 0;
    }
  }

  // False if it is to be left out.
  bool check(Allocation& allocation) {
    for (Compact<std::int64_t>* bytes :
         {&allocation.requested_bytes, &allocation.in_use_bytes, &allocation.scratch_bytes,
          &allocation.reserved_bytes, &allocation.available_bytes,
          &allocation.lifetime_peak_bytes}) {
      keep_within(*bytes, 0, kMostBytes);
    }
    keep_within(allocation.fragmentation, 0.0, 1.0);
    const std::int64_t most = std::min(kMostBytes, kMostAllocatedBytes - moved_bytes_);
    if (!is_within(allocation.bytes, -most, most)) return false;
    moved_bytes_ += std::abs(allocation.bytes);
    return true;
  }

  void check(MemoryFailure& failure) {
    for (auto* bytes : {&failure.requested_bytes, &failure.in_use_bytes, &failure.pool_bytes}) {
      keep_within(*bytes, 0, kMostBytes);
    }
  }

  // A stream's events may overlap, so the profile's length does not bound their sum.
  void check(Track& track) {
    if (track.role != Track::Role::kStream) return;
    for (Duration& duration : track.duration) {
      if (!is_within(duration, Duration(), 2 * kTimeLimit - stream_time_)) duration = {};
      stream_time_ += duration;
    }
  }

  template <class Number, class Least, class Most>
  bool is_within(Number value, Least least, Most most) {
    const bool is_possible = value >= least && value <= most;
    forgotten_ += is_possible ? 0 : 1;
    return is_possible;
  }

  template <class Optional, class Least, class Most>
  void keep_within(Optional& value, Least least, Most most) {
    if (value && !is_within(*value, least, most)) value = Optional();
  }

 private:
  std::int64_t forgotten_ = 0;
  std::int64_t moved_bytes_ = 0;
  Duration stream_time_{};
};

}  // namespace

std::int64_t forget_impossible_values(Profile& profile) {
  ValueCheck values;
  values.keep_within(profile.rank, -1, INT32_MAX);
  for (Device& device : profile.devices) values.check(device);
  for (Track& track : profile.tracks) values.check(track);
  for (Label& label : profile.labels) values.check(label);
  for (MemoryFailure& failure : profile.memory_failures) values.check(failure);
  std::erase_if(profile.allocations, [&](Allocation& each) { return !values.check(each); });
  // NaN and infinity stay: they are the honest values of a loss that has diverged.
  std::erase_if(profile.counters, [&](const CounterSample& sample) {
    constexpr double kLargestDrawn = 1e300;
    return std::isfinite(sample.value) &&
           !values.is_within(sample.value, -kLargestDrawn, kLargestDrawn);
  });
  return values.forgotten();
}

}  // namespace opscope
