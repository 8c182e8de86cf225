#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/nearly_sorted.h"
#include "base/time.h"

namespace opscope {

// A set of instants, as sorted intervals that neither overlap nor touch.
class IntervalSet {
 public:
  // `interval` must not start before the last one added.
  [[gnu::always_inline]] void append(Interval interval) {
    if (interval.end <= interval.start) return;
    if (intervals_.empty() || intervals_.back().end < interval.start) {
      // In two steps: a copy of the whole would go through memory, and stall there.
      static constexpr Interval kBlank;
      intervals_.push_back(kBlank);
      intervals_.back().start = interval.start;
      intervals_.back().end = interval.end;
    } else {
      intervals_.back().end = std::max(intervals_.back().end, interval.end);
    }
  }

  // Room that is never filled is never touched, where growing copies and touches twice as much.
  void reserve(std::size_t most_intervals) { intervals_.reserve(most_intervals); }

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
  // Of intervals that begin after this set ends.
  void append_all(std::span<const Interval> later) {
    // A call to copy costs more than a few intervals do.
    constexpr std::size_t kFew = 4;
    if (later.size() > kFew) {
      intervals_.insert(intervals_.end(), later.begin(), later.end());
    } else {
      for (const Interval& each : later) intervals_.push_back(each);
    }
  }

  std::vector<Interval> intervals_;
};

// Asks one set about many windows, which is quickest when they come nearly in order.
class IntervalCursor {
 public:
  explicit IntervalCursor(const IntervalSet& set) : all_(set.intervals()) {}

  [[gnu::always_inline]] std::span<const Interval> overlapping(Interval window) {
    if (at_ < all_.size() && window.end <= all_[at_].start &&
        (at_ == 0 || all_[at_ - 1].end <= window.start))
      return {};
    at_ = partition_point_near(all_, at_, [&](Interval i) { return i.end <= window.start; });
    const std::span<const Interval> rest = all_.subspan(at_);
    return rest.first(
        partition_point_near(rest, 0, [&](Interval i) { return i.start < window.end; }));
  }

 private:
  std::span<const Interval> all_;
  std::size_t at_ = 0;
};

}  // namespace opscope
