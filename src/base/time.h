#pragma once

#include <chrono>
#include <cstdint>

namespace opscope {

__extension__ using Int128 = __int128;

// A length of time, or an instant as an offset from its profile's origin.
using Duration = std::chrono::duration<std::int64_t, std::pico>;

// For epoch instants and for totals over many threads, which pass 64 bits of picoseconds.
using WideDuration = std::chrono::duration<Int128, std::pico>;

// Readers keep every offset and duration within this (26 days), so no arithmetic on them overflows.
constexpr Duration kTimeLimit{std::int64_t{1} << 61};

constexpr bool within_time_limit(WideDuration start, WideDuration duration) {
  return start > -kTimeLimit && duration >= Duration::zero() && start + duration < kTimeLimit &&
         duration < kTimeLimit;
}

constexpr Duration narrow(WideDuration time) {
  return Duration(static_cast<std::int64_t>(time.count()));
}

constexpr double to_microseconds(WideDuration time) {
  return static_cast<double>(time.count()) / 1e6;
}

// Zero when the whole is empty.
constexpr double share(WideDuration part, WideDuration whole) {
  if (whole <= Duration::zero()) return 0;
  return static_cast<double>(part.count()) / static_cast<double>(whole.count());
}

struct Interval {
  Duration start{};
  Duration end{};

  Duration length() const { return end - start; }
  bool contains(Duration time) const { return start <= time && time < end; }
  auto operator<=>(const Interval&) const = default;
};

}  // namespace opscope
