#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <typeindex>
#include <vector>

#include "base/interval_set.h"
#include "base/parallel/parallel.h"
#include "derive/selection/request.h"
#include "model/profile.h"
#include "result/finding.h"

namespace opscope {

// One profile as one request sees it. Safe to share between threads.
class Selection {
 public:
  Selection(const Profile& profile, const Request& request);

  const Profile& profile() const { return profile_; }
  const Request& request() const { return request_; }

  bool has_device(std::uint32_t device) const { return devices_[device]; }
  bool has_step(std::uint32_t step) const;

  // Whether --steps lets the event through. Device work goes with the step that launched it.
  bool in_steps(const Track& track, EventIndex event) const {
    return !request_.filter.steps || in_chosen_step(track, event);
  }

  // Whether --match lets them through. A kernel matches by its own name or by its op's.
  bool matches_op(OpId op) const { return request_.filter.match.empty() || matches_op_name(op); }
  bool matches_name(StringId name) const { return request_.filter.match.empty() || names_[name]; }
  bool matches_work(const Track& track, EventIndex event) const {
    return matches_name(profile_.label_of(track, event).name) ||
           matches_op_name(track.origin[event].op);
  }

  // The chosen steps' times; in a profile with no steps, its whole span.
  std::vector<Interval> windows() const;

  Place place_of(Interval time, std::optional<TrackId> track = std::nullopt) const {
    return {profile_.file_number, track, profile_.offset + time.start, profile_.offset + time.end};
  }
  Place place_of(EventRef event) const {
    return place_of(profile_.interval_of(event), event.track);
  }

  // `T::of(*this)`, worked out once for all the analyses that build on it.
  template <class T>
  const T& shared() const {
    Shared& slot = slot_for(typeid(T));
    const std::unique_lock lock = lock_lending_core(slot.mutex);
    if (!slot.value) slot.value = std::make_shared<const T>(T::of(*this));
    return *static_cast<const T*>(slot.value.get());
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::shared_ptr<const void> value;
  };

  bool in_chosen_step(const Track& track, EventIndex event) const;
  bool matches_op_name(OpId op) const {
    return op != kNone && (names_[profile_.ops[op].name] || names_[profile_.ops[op].type]);
  }
  Shared& slot_for(std::type_index type) const;

  const Profile& profile_;
  const Request& request_;
  std::vector<bool> devices_;
  std::vector<bool> names_;  // By string: whether it has the pattern.
  IntervalSet host_time_;    // Of the chosen steps.
  mutable std::mutex mutex_;
  mutable std::map<std::type_index, Shared> shared_;
};

// Whether --hosts and --ranks let any of the profile through.
bool is_selected(const Profile& profile, const Filter& filter);

}  // namespace opscope
