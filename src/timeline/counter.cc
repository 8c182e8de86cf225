#include "timeline/counter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text/text.h"

namespace opscope::timeline {
namespace {

constexpr size_t kSamplesPerBlock = 64;

class Collector {
 public:
  void add_samples(const Profile& profile) {
    std::map<std::tuple<std::uint32_t, StringId, StringId>, Counter*> known;
    for (const CounterSample& sample : profile.counters) {
      Counter*& counter = known[{sample.process, sample.counter, sample.series}];
      if (counter == nullptr) {
        const std::string& process = profile.processes[sample.process];
        std::string name(profile.strings[sample.counter]);
        const std::string_view series = profile.strings[sample.series];
        if (series != name && series != "value") name += fmt::format(" {}", series);
        const bool is_bytes = process == "Allocators" || contains(to_lower(name), "bytes");
        counter = &named(profile, fmt::format("{} ({})", name, process), is_bytes);
      }
      if (std::isfinite(sample.value)) counter->append(time_us(profile, sample.time), sample.value);
    }
  }

  void add_allocations(const Profile& profile) {
    std::map<StringId, std::pair<Counter*, double>> allocators;
    for (const Allocation& allocation : profile.allocations) {
      if (allocation.is_earlier && !allocation.in_use_bytes) continue;
      auto& [counter, in_use] = allocators[allocation.allocator];
      if (counter == nullptr) {
        // Where the file gives only changes, what was in use before is unknown.
        counter = &named(profile,
                         fmt::format("{} {}", profile.strings[allocation.allocator],
                                     !allocation.in_use_bytes ? "net allocated"
                                     : allocation.is_partial  ? "in use, at least"
                                                              : "in use"),
                         true);
      }
      in_use = allocation.in_use_bytes ? static_cast<double>(*allocation.in_use_bytes)
                                       : in_use + static_cast<double>(allocation.bytes);
      counter->append(time_us(profile, allocation.time), in_use);
    }
  }

  std::vector<NamedCounter> take() {
    std::vector<NamedCounter> all;
    for (auto& [key, counter] : counters_) {
      if (counter.values.size() > 0) all.push_back(std::move(counter));
    }
    return all;
  }

 private:
  static double time_us(const Profile& profile, Duration time) {
    return to_microseconds(profile.drawn_offset() + time);
  }

  Counter& named(const Profile& profile, const std::string& name, bool is_bytes) {
    const NamedCounter fresh{profile.participant, name, is_bytes};
    return counters_.try_emplace({profile.participant, name}, fresh).first->second.values;
  }

  std::map<std::pair<std::uint32_t, std::string>, NamedCounter> counters_;
};

}  // namespace

void Counter::append(double time_us, double value) {
  if (size() % kSamplesPerBlock == 0) block_highest_.push_back(value);
  block_highest_.back() = std::max(block_highest_.back(), value);
  times_.push_back(times_.empty() ? time_us : std::max(time_us, times_.back()));
  values_.push_back(value);
  lowest_ = std::min(lowest_, value);
  highest_ = std::max(highest_, value);
}

double Counter::highest_among(size_t first, size_t last) const {
  double highest = values_[first];
  for (size_t at = first; at < last;) {
    const bool is_block = at % kSamplesPerBlock == 0 && at + kSamplesPerBlock <= last;
    highest = std::max(highest, is_block ? block_highest_[at / kSamplesPerBlock] : values_[at]);
    at += is_block ? kSamplesPerBlock : 1;
  }
  return highest;
}

std::vector<CounterPoint> Counter::points(Span window, double bucket_us) const {
  std::vector<CounterPoint> points;
  size_t at = std::ranges::lower_bound(times_, window.start) - times_.begin();
  if (at > 0) points.push_back({times_[at - 1], values_[at - 1], values_[at - 1]});
  const double* const times = times_.data();
  const size_t last = std::ranges::upper_bound(times_, window.end) - times_.begin();
  while (at < last) {
    const double limit =
        bucket_us > 0 ? (std::floor(times[at] / bucket_us) + 1) * bucket_us : times[at];
    const size_t next = std::lower_bound(times + at + 1, times + last, limit) - times;
    points.push_back({times[at], highest_among(at, next), values_[next - 1]});
    at = next;
  }
  return points;
}

std::vector<NamedCounter> counters_of(std::span<const Profile> profiles) {
  Collector collector;
  for (const Profile& profile : profiles) {
    collector.add_samples(profile);
    collector.add_allocations(profile);
  }
  return collector.take();
}

}  // namespace opscope::timeline
