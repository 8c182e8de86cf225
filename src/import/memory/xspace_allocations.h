#pragma once

#include <cstdint>
#include <vector>

#include "import/xspace/plane.h"
#include "model/builder.h"

namespace opscope::xspace {

// A MemoryAllocation or MemoryDeallocation, still encoded.
struct AllocatorEvent {
  Duration time{};
  const char* message = nullptr;
  std::uint32_t size = 0;
  std::uint32_t metadata = 0;  // Its index in the plane's event metadata.
};

// Those of one track.
struct AllocatorEvents {
  const Plane* plane = nullptr;
  TrackId track = kNone;
  std::vector<AllocatorEvent> events;
};

// Decodes each straight into its place in time order, so that none is ever held twice.
void add_allocations(const std::vector<AllocatorEvents>& tracks, ProfileBuilder& builder);

}  // namespace opscope::xspace
