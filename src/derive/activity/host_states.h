#pragma once

#include <array>
#include <functional>
#include <vector>

#include "derive/selection/selection.h"

namespace opscope {

// What a thread is doing. Where threads differ, the first of these stands for the host.
enum class HostState : std::uint8_t {
  kCopy,     // In a call that copies to or from a device.
  kLaunch,   // In a launch, or in an op that launches.
  kOp,       // In an op that computes on the host.
  kRuntime,  // In the framework, outside any op.
  kWait,     // Waiting for a device or a tensor.
  kPython,
  kElsewhere,  // Waiting for input, or working for the input pipeline.
};

// A driver call that takes this long was blocked: it needs some 10 µs otherwise.
constexpr Duration kBlockedCall = std::chrono::microseconds(100);
// A host that starts and ends no event for this long may be waiting for something.
constexpr Duration kStillness = std::chrono::microseconds(200);

class HostStates {
 public:
  static HostStates of(const Selection& selection);

  HostState of_event(EventRef event) const { return by_event_[event.track][event.index]; }
  const IntervalSet& during(HostState state) const { return sets_[static_cast<size_t>(state)]; }
  // Some thread is in an op or a launch, and neither copying nor blocked in the driver.
  const IntervalSet& running() const { return running_; }
  // Some thread started or ended an event within the last kStillness. Empty with no device.
  const IntervalSet& recently_active() const { return recently_active_; }

  // Gives each instant of `where` to the event that stands for the host then, or to no event.
  // The pieces come in no order.
  void attribute(const Profile& profile, const IntervalSet& where,
                 const std::function<void(EventRef, Interval)>& visit) const;

 private:
  static constexpr size_t kStates = static_cast<size_t>(HostState::kElsewhere);

  std::vector<std::vector<HostState>> by_event_;
  std::array<IntervalSet, kStates> sets_;
  IntervalSet running_;
  IntervalSet recently_active_;
};

// The innermost op around `event`, or else the event itself.
EventRef enclosing_op(const Profile& profile, EventRef event);

// The name of its op if it has one, or else its own.
std::string_view display_name(const Profile& profile, EventRef event);

// A copy between a host and a device, or one that may be.
bool crosses_host_link(const Label& label);

}  // namespace opscope
