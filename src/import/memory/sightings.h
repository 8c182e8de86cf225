#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/profile.h"

namespace opscope {

// A tensor that `record` saw alive in the program. Only PyTorch's have an address.
struct Sighting {
  std::string device;
  Allocation block;
};

// From "layer | dtype[shape] | tensor | role | device bytes address", as census.py writes it.
std::optional<Sighting> parse_sighting(std::string_view text, Duration time, StringPool& strings);

// Gives the blocks their roles, and adds those that were alive before the capture, on `track`.
// With no track, it adds none.
void add_sightings(std::vector<Sighting> sightings, TrackId track, Profile& profile);

// Sets `in_use_bytes` from all of one allocator's events. An address that is handed out again was
// freed, even if nobody saw it.
void add_up_levels(std::span<Allocation> events);

}  // namespace opscope
