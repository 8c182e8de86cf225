#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/time.h"

namespace opscope {

// A set of instants, as sorted intervals that neither overlap nor touch.
class IntervalSet {
 public:
  // `interval` must not start before the last one added.
  void append(Interval interval) {
    if (interval.end <= interval.start) return;
    if (intervals_.empty() || intervals_.back().end < interval.start) {
      intervals_.push_back(interval);
    } else {
      intervals_.back().end = std::max(intervals_.back().end, interval.end);
    }
  }

  static IntervalSet of(std::vector<Interval> in_any_order);
  static IntervalSet unite(std::vector<IntervalSet> sets);
  IntervalSet united_with(const IntervalSet& other) const;
  IntervalSet without(const IntervalSet& other) const;
  IntervalSet within(const IntervalSet& other) const;

  // The intervals that share an instant with `window`, unclipped.
  std::span<const Interval> overlapping(Interval window) const;
  Duration length_within(Interval window) const;
  Duration length() const;

  bool empty() const { return intervals_.empty(); }
  const std::vector<Interval>& intervals() const { return intervals_; }

 private:
  std::vector<Interval> intervals_;
};

}  // namespace opscope
