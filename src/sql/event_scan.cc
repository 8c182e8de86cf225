#include "sql/event_scan.h"

#include <algorithm>

namespace opscope::sql {
namespace {

// The first event whose start fails the test. Tests convert times just as the columns do, so that
// no rounding can lose an event at the edge.
template <class Test>
EventIndex first_not(const Track& track, Test test) {
  return static_cast<EventIndex>(std::ranges::partition_point(track.start, test) -
                                 track.start.begin());
}

}  // namespace

void EventScan::start(const Bounds& bounds) {
  bounds_ = bounds;
  track_ = end_track_ = 0;
  if (bounds.is_empty) return;
  if (const std::optional<double> id = bounds.id ? bounds.id : bounds.parent) {
    const std::optional<EventRef> found = model_.find_event(*id);
    if (!found || !model_.tracks()[found->track].is_selected) return;
    track_ = found->track;
    end_track_ = track_ + 1;
    event_ = found->index + (bounds.id ? 0 : 1);
    // An event's children follow it, and start before it ends.
    const Duration end = track().track->end(found->index);
    end_event_ = bounds.id ? event_ + 1
                           : first_not(*track().track, [&](Duration time) { return time <= end; });
  } else {
    end_track_ = model_.tracks().size();
    if (bounds.track) {
      const bool exists = *bounds.track >= 0 && *bounds.track < static_cast<double>(end_track_);
      track_ = exists ? static_cast<size_t>(*bounds.track) : 0;
      end_track_ = exists ? track_ + 1 : 0;
    }
    if (!at_end()) enter_track();
  }
  settle();
}

void EventScan::next() {
  ++event_;
  settle();
}

void EventScan::enter_track() {
  const Model::RunTrack& on = track();
  event_ = end_event_ = 0;
  if (!on.is_selected) return;
  event_ = first_not(*on.track, [&](Duration start) {
    return on.time_us(start) < bounds_.earliest_start_us ||
           (bounds_.earliest_end_us &&
            on.time_us(start + on.longest_event()) < *bounds_.earliest_end_us);
  });
  end_event_ = first_not(
      *on.track, [&](Duration start) { return on.time_us(start) <= bounds_.latest_start_us; });
}

void EventScan::settle() {
  while (!at_end()) {
    for (; event_ < end_event_; ++event_) {
      if (track().has_event(event_)) return;
    }
    if (++track_ < end_track_) enter_track();
  }
}

std::string_view EventScan::arguments() {
  const Track& on = *track().track;
  if (!on.decoder || event_ >= on.arguments.size()) return "";
  arguments_.clear();
  on.decoder->write(on.arguments[event_], json_);
  json_.flush();
  return arguments_.text();
}

}  // namespace opscope::sql
