#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "timeline/events.h"

namespace opscope::timeline {

// The samples of one bucket. A peak between two pixels is never lost.
struct CounterPoint {
  double time_us = 0;
  double highest = 0;
  double last = 0;

  bool operator==(const CounterPoint&) const = default;
};

// A value over time, which holds from one sample to the next.
class Counter {
 public:
  // A sample from before the previous one is taken to be at that one's time.
  void append(double time_us, double value);

  size_t size() const { return times_.size(); }
  Span span() const { return {times_.front(), times_.back()}; }  // It must have a sample.
  double lowest() const { return lowest_; }
  double highest() const { return highest_; }

  // Starts with the sample in force when `window` opens. With no bucket, each sample is a point.
  std::vector<CounterPoint> points(Span window, double bucket_us) const;

 private:
  double highest_among(size_t first, size_t last) const;

  std::vector<double> times_;
  std::vector<double> values_;
  std::vector<double> block_highest_;
  double lowest_ = 0;
  double highest_ = 0;
};

struct NamedCounter {
  std::uint32_t participant = 0;
  std::string name;
  bool is_bytes = false;
  Counter values;
};

// The files' own counters, and each allocator's bytes in use.
std::vector<NamedCounter> counters_of(std::span<const Profile> profiles);

}  // namespace opscope::timeline
