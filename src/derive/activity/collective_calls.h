#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "derive/selection/selection.h"

namespace opscope {

// What the collectives of one row of a table have in common.
struct CollectiveType {
  std::string group;  // Empty where the file does not say.
  CollectiveKind kind = CollectiveKind::kOther;
  std::string dtype;
  std::int32_t group_size = 0;                                // Zero where the file does not say.
  std::optional<std::pair<std::int64_t, std::int64_t>> ends;  // A sender's and its receiver's rank.

  auto operator<=>(const CollectiveType&) const = default;
};

// One member's part in a collective.
struct CollectiveCall {
  static constexpr std::int64_t kInNoStep = INT64_MIN;

  Interval time;
  Duration exposed{};  // The part of that which no computation hid.
  std::int64_t step = kInNoStep;
  std::int64_t bytes = 0;  // As WorkDetails has them. Zero when unknown.
  std::uint32_t type = 0;
  std::uint32_t device = kNone;  // None for the host's own.
  bool is_selected = true;
};

// A profile's collectives: those of its devices, or if they have none, the host's. They are in the
// order of issue, on which members agree, though not on the order in which they run.
struct CollectiveCalls {
  std::vector<CollectiveType> types;
  std::vector<CollectiveCall> calls;
  std::vector<EventRef> events;  // One for each call.

  static CollectiveCalls of(const Selection& selection);
  bool are_on_host() const { return !calls.empty() && calls.front().device == kNone; }
};

}  // namespace opscope
