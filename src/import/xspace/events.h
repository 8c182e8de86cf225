#pragma once

#include <atomic>
#include <vector>

#include "import/memory/xspace_allocations.h"
#include "import/names/traceme.h"
#include "import/reading.h"
#include "import/xspace/plane.h"

namespace opscope::xspace {

// The meaning of each of a plane's event names, where an event has no descriptive stat of its own.
// Two for each name: without a correlation id, and with one.
// Its host lines share one, so that many threads times many names stays linear.
using PlainMeanings = std::vector<std::atomic<Meaning>>;

// The lines of one plane that make one track, and what decoding them gives.
struct Timeline {
  const Plane* plane = nullptr;
  PlainMeanings* plain_meanings = nullptr;
  std::vector<const Line*> lines;
  LineType type = LineType::kDrawnOnly;
  TrackId track = kNone;

  Track async_events;
  std::vector<AllocatorEvent> allocations;
  Faults faults;
  std::int64_t records = 0;
};

struct Decoding {
  std::string_view file;
  std::int64_t origin_ns;
  Reading& reading;
  TraceMeEvents& trace_me;
};

// Safe to call for several timelines at once.
void decode_timeline(const Decoding& decoding, Timeline& timeline);

}  // namespace opscope::xspace
