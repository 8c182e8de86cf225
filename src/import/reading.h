#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/warning.h"
#include "model/builder.h"

namespace opscope {

// What went wrong in a file that could still be read.
struct Faults {
  FaultCount damaged;       // Unreadable records, left out.
  FaultCount repaired;      // Invalid records whose meaning was clear.
  FaultCount truncated;     // The record that the file ends in.
  FaultCount untimed;       // Events with no usable time, left out.
  FaultCount unnamed;       // Events whose names are lost.
  FaultCount unopened;      // Ends with no beginning, left out.
  FaultCount unclosed;      // Beginnings with no end.
  FaultCount foreign_text;  // Lines around the profile.

  void merge(const Faults& other);

  // `path` starts each message.
  std::vector<Warning> to_warnings(std::string_view path) const;
};

// What a reader fills while it reads one file.
struct Reading {
  // What to keep besides times. `details` never comes without `memory`.
  bool details = false;               // Arguments, counters and marks.
  bool memory = false;                // Allocations, variables, nodes and tensors.
  std::optional<std::uint32_t> part;  // The one host to keep, of a file that holds several.
  ProfileBuilder builder;
  Faults faults;

  Profile& profile() { return builder.profile(); }

  // Keeps an error or warning that the profiler wrote into the file.
  void add_producer_note(std::string_view text);
  // Keeps a request that a trace records as turned down.
  void add_failed_allocation(const Allocation& request);
};

}  // namespace opscope
