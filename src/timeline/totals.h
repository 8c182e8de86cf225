#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "timeline/timeline.h"

namespace opscope::timeline {

struct Total {
  bool on_device = false;
  std::string_view name;
  std::string_view type;  // An op's type, or an event's kind.
  std::int64_t events = 0;
  double time_us = 0;
};

// What lies in a stretch of some rows, longest first. Only the time inside the stretch counts.
struct Totals {
  std::vector<Total> ops;     // Self time, as `opscope ops` counts it.
  std::vector<Total> events;  // Whole time, by name, whether they are ops or not.
};

// `rows` are indices into the timeline's.
Totals totals_within(const Timeline& timeline, Span window, std::span<const std::uint32_t> rows);

bool lies_in(Span event, Span window);

// Whether the event has self time: an op on a thread, or work on a device.
bool is_counted(const Event& event);

// The stretches that make up each such event's self time.
void for_each_own_span(const Strand& strand, const std::function<void(EventIndex, Span)>& visit);

}  // namespace opscope::timeline
