#include "timeline/excerpt.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/median.h"

namespace opscope::timeline {
namespace {

// Enough to tell the pattern from the accident.
constexpr size_t kMostSteps = 5;
// Of the room, the part kept for the findings' evidence.
constexpr double kWantedShare = 0.25;

std::int64_t events_in(const Timeline& timeline, std::uint32_t participant, Span window) {
  std::int64_t count = 0;
  for (const Row& row :
       std::ranges::equal_range(timeline.rows(), participant, {}, &Row::participant)) {
    for (std::uint32_t i = 0; i < row.levels; ++i) {
      const auto [first, last] = timeline.levels()[row.first_level + i].within(window);
      count += last - first;
    }
  }
  return count;
}

// Keeps the start, and as much after it as fits.
Span shortened(const Timeline& timeline, std::uint32_t participant, Span window, double room) {
  constexpr int kMostCuts = 200;
  constexpr double kKept = 0.8;
  for (int cut = 0; cut < kMostCuts; ++cut) {
    if (static_cast<double>(events_in(timeline, participant, window)) <= room) break;
    window.end = window.start + (window.length() * kKept);
  }
  return window;
}

std::span<const StepBand> typical_steps(const std::vector<StepBand>& steps, size_t count) {
  std::vector<double> lengths;
  lengths.reserve(steps.size());
  for (const StepBand& step : steps) lengths.push_back(step.span.length());
  const double median = lower_median_of(std::move(lengths));
  std::span<const StepBand> best;
  double least = std::numeric_limits<double>::infinity();
  for (size_t first = 0; first + count <= steps.size(); ++first) {
    const auto some = std::span(steps).subspan(first, count);
    double distance = 0;
    for (const StepBand& step : some) distance += std::abs(step.span.length() - median);
    if (distance < least) std::tie(least, best) = std::pair(distance, some);
  }
  return best;
}

// Hosts are matched by step number, as their clocks differ.
Span same_steps_on(const Host& host, std::span<const StepBand> steps) {
  const auto first = std::ranges::find(host.steps, steps.front().number, &StepBand::number);
  if (first == host.steps.end()) return {steps.front().span.start, steps.back().span.end};
  const auto last = first + std::min(std::ssize(steps), host.steps.end() - first) - 1;
  return {first->span.start, last->span.end};
}

void add_typical(const Timeline& timeline, const std::vector<Host>& hosts, double room,
                 Excerpt& excerpt) {
  const Host& leader = hosts.front();
  const double room_each = room / static_cast<double>(hosts.size());
  std::span<const StepBand> steps;
  for (size_t count = std::min(kMostSteps, leader.steps.size()); count > 0; --count) {
    steps = typical_steps(leader.steps, count);
    const Span window{steps.front().span.start, steps.back().span.end};
    if (static_cast<double>(events_in(timeline, leader.participant, window)) <= room_each) break;
  }
  bool is_whole = true;
  for (const Host& host : hosts) {
    // With no steps to go by, the middle is more typical than the start.
    const Span wanted =
        steps.empty() ? Span{host.span.end / 2, host.span.end} : same_steps_on(host, steps);
    const Span kept = shortened(timeline, host.participant, wanted, room_each);
    is_whole = is_whole && kept == wanted;
    excerpt.windows[host.participant].push_back(kept);
  }
  excerpt.opening = excerpt.windows[leader.participant].front();
  if (!is_whole) return;
  for (const StepBand& step : steps) excerpt.steps.push_back(step.number);
}

std::vector<Span> merged(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::start);
  std::vector<Span> apart;
  for (const Span& span : spans) {
    if (apart.empty() || apart.back().end < span.start) apart.push_back(span);
    apart.back().end = std::max(apart.back().end, span.end);
  }
  return apart;
}

}  // namespace

Excerpt choose_excerpt(const Timeline& timeline, const std::vector<Host>& hosts,
                       std::int64_t most_events, const std::vector<Wanted>& wanted) {
  const auto room = static_cast<double>(most_events);
  Excerpt excerpt;
  add_typical(timeline, hosts, wanted.empty() ? room : room * (1 - kWantedShare), excerpt);
  for (const auto& [participant, span] : wanted) {
    excerpt.windows[participant].push_back(shortened(
        timeline, participant, span, room * kWantedShare / static_cast<double>(wanted.size())));
  }
  for (auto& [participant, windows] : excerpt.windows) windows = merged(std::move(windows));
  return excerpt;
}

}  // namespace opscope::timeline
