#pragma once

#include <deque>
#include <vector>

#include "derive/selection/selection.h"
#include "timeline/timeline.h"

namespace opscope::server {

// What the page needs to lay out a timeline, before it has any event.
struct Outline {
  std::vector<timeline::Host> hosts;
  std::vector<timeline::Row> rows;
  std::vector<const timeline::NamedCounter*> counters;
  bool has_activity = true;
  std::optional<StepRange> steps;  // Those to open on.

  // Rows that the filter leaves out are there, with no events.
  static Outline of(const timeline::Timeline& timeline, const Filter& filter);
};

// The part of a timeline that filters let through, and so all that a report file may hold of it.
class ShownPart {
 public:
  ShownPart(const timeline::Timeline& timeline, const Filter& filter);

  bool has(timeline::EventId id) const { return is_shown_[id]; }
  std::int64_t events() const { return events_; }
  // With its rows' levels numbered anew.
  const Outline& outline() const { return outline_; }
  // For each of those levels, the timeline's own.
  const std::vector<const timeline::Level*>& levels() const { return levels_; }

 private:
  void add_row(const timeline::Timeline& timeline, timeline::Row row);
  void add_counter(const timeline::NamedCounter& counter, const Filter& filter);

  std::vector<bool> is_shown_;
  std::int64_t events_ = 0;
  Outline outline_;
  std::vector<const timeline::Level*> levels_;
  std::deque<timeline::NamedCounter> clipped_counters_;
};

}  // namespace opscope::server
