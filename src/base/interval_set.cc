#include "base/interval_set.h"

#include <utility>

namespace opscope {
namespace {

using Rest = std::span<const Interval>;

template <class Test>
Rest take_while(Rest& rest, Test test) {
  const size_t count = partition_point_near(rest, 0, test);
  return std::exchange(rest, rest.subspan(count)).first(count);
}

}  // namespace

IntervalSet IntervalSet::of(std::vector<Interval> in_any_order) {
  sort_nearly_sorted(in_any_order, [](Interval a, Interval b) { return a.start < b.start; });
  IntervalSet set;
  for (const Interval& interval : in_any_order) set.append(interval);
  return set;
}

IntervalSet IntervalSet::unite(std::vector<IntervalSet> sets) {
  std::erase_if(sets, [](const IntervalSet& set) { return set.empty(); });
  if (sets.empty()) return {};
  // Merging in pairs keeps many threads at n log k.
  for (size_t stride = 1; stride < sets.size(); stride *= 2) {
    for (size_t i = 0; i + stride < sets.size(); i += 2 * stride) {
      sets[i] = sets[i].united_with(std::exchange(sets[i + stride], {}));
    }
  }
  return std::move(sets.front());
}

// These three skip or copy whole stretches in which only one set has intervals, since a set of
// millions mostly meets one of a few for each step.
[[gnu::flatten]] IntervalSet IntervalSet::united_with(const IntervalSet& other) const {
  IntervalSet both;
  both.reserve(intervals_.size() + other.intervals_.size());
  Rest first = intervals_;
  Rest second = other.intervals_;
  while (!first.empty() || !second.empty()) {
    if (first.empty() || (!second.empty() && second.front().start < first.front().start)) {
      std::swap(first, second);
    }
    const Duration limit = second.empty() ? Duration::max() : second.front().start;
    Rest stretch = take_while(first, [&](Interval each) { return each.start <= limit; });
    do {
      both.append(stretch.front());
      stretch = stretch.subspan(1);
    } while (!stretch.empty() && stretch.front().start <= both.intervals_.back().end);
    both.append_all(stretch);
  }
  return both;
}

[[gnu::flatten]] IntervalSet IntervalSet::without(const IntervalSet& other) const {
  if (empty() || other.empty()) return *this;
  Rest ours = intervals_;
  Rest holes = other.overlapping({ours.front().start, ours.back().end});
  IntervalSet rest;
  // There can be one more for each hole.
  rest.reserve(ours.size() + holes.size());
  while (!ours.empty()) {
    Interval own = ours.front();
    take_while(holes, [&](Interval hole) { return hole.end <= own.start; });
    const Duration limit = holes.empty() ? Duration::max() : holes.front().start;
    if (own.end <= limit) {
      rest.append_all(take_while(ours, [&](Interval each) { return each.end <= limit; }));
      continue;
    }
    for (; !holes.empty() && holes.front().start < own.end; holes = holes.subspan(1)) {
      rest.append({own.start, holes.front().start});
      own.start = holes.front().end;
      if (own.start > own.end) break;
    }
    rest.append(own);
    ours = ours.subspan(1);
    take_while(ours, [&](Interval each) { return each.end <= own.start; });
  }
  return rest;
}

[[gnu::flatten]] IntervalSet IntervalSet::within(const IntervalSet& other) const {
  IntervalSet shared;
  shared.reserve(empty() || other.empty() ? 0 : intervals_.size() + other.intervals_.size());
  Rest first = intervals_;
  Rest second = other.intervals_;
  while (!first.empty() && !second.empty()) {
    if (second.front().end < first.front().end) std::swap(first, second);
    const Interval around = second.front();
    take_while(first, [&](Interval each) { return each.end <= around.start; });
    const Rest inside = take_while(first, [&](Interval each) { return each.end <= around.end; });
    if (inside.empty()) continue;
    shared.append({std::max(inside.front().start, around.start), inside.front().end});
    shared.append_all(inside.subspan(1));
  }
  return shared;
}

std::span<const Interval> IntervalSet::overlapping(Interval window) const {
  const auto first = std::ranges::upper_bound(intervals_, window.start, {}, &Interval::end);
  const std::span<const Interval> rest(first, intervals_.end());
  return rest.first(
      partition_point_near(rest, 0, [&](Interval i) { return i.start < window.end; }));
}

Duration IntervalSet::length_within(Interval window) const {
  Duration total{};
  for (const Interval& interval : overlapping(window)) {
    total += std::min(interval.end, window.end) - std::max(interval.start, window.start);
  }
  return total;
}

Duration IntervalSet::length() const {
  Duration total{};
  for (const Interval& interval : intervals_) total += interval.length();
  return total;
}

}  // namespace opscope
