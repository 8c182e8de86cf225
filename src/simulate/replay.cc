#include "simulate/replay.h"

#include <algorithm>

#include "base/parallel/parallel.h"

namespace opscope {
namespace {

using namespace std::chrono_literals;
using Wait = Dependencies::Wait;
using Work = Dependencies::Work;

// The cause that was ready last keeps its recorded delay. The others' delays cannot be seen, and
// are taken to be the usual ones.
constexpr Duration kLaunchDelay = 5us;
constexpr Duration kStreamDelay = 1us;

Duration scaled(Duration time, double scale) {
  return scale == 1
             ? time
             : Duration(static_cast<std::int64_t>(static_cast<double>(time.count()) * scale));
}

// The length of a set up to any instant.
class RunningLength {
 public:
  explicit RunningLength(IntervalSet set) : set_(std::move(set)) {
    for (const Interval& interval : set_.intervals()) {
      before_.push_back(before_.back() + interval.length());
    }
  }

  Duration until(Duration time) {
    const std::vector<Interval>& all = set_.intervals();
    next_ = partition_point_near(std::span(all), next_, [&](Interval i) { return i.end <= time; });
    const bool is_inside = next_ < all.size() && all[next_].start < time;
    return before_[next_] + (is_inside ? time - all[next_].start : Duration());
  }

 private:
  IntervalSet set_;
  std::vector<Duration> before_{Duration()};
  size_t next_ = 0;
};

IntervalSet removed_time(const Dependencies& known, const Change& change) {
  IntervalSet blocked;
  for (const Wait& wait : known.waits) blocked.append(wait.blocked);
  return blocked.united_with(change.removed_host_time);
}

class Player {
 public:
  Player(const Dependencies& known, const Change& change, const IntervalSet& removed)
      : known_(known),
        change_(change),
        removed_(removed),
        scaled_(change.scaled_host_time.without(removed)),
        bounds_(known.steps.size()) {}

  std::vector<Duration> step_lengths() && {
    ends_.reserve(known_.work.size());
    for (const Work& item : known_.work) {
      pass_waits(item.time.start);
      play(item);
    }
    pass_waits(Duration::max());

    std::vector<Duration> lengths;
    // The first step starts where it was recorded to, but for what its earlier work has gained.
    Duration previous_end = known_.steps.front().time.start - earlier_gain_;
    if (known_.steps.front().time.start <= known_.steps.front().host_time.start)
      previous_end = Duration::min();
    for (size_t i = 0; i < known_.steps.size(); ++i) {
      const Step& step = known_.steps[i];
      Interval time{host_time(step.host_time.start), host_time(step.host_time.end)};
      if (const std::optional<Bounds>& work = bounds_[i]) {
        time.end = std::max(time.end, work->played.end);
        if (step.marked_on_device) {
          time = {work->played.start - (work->recorded.start - step.time.start),
                  work->played.end + (step.time.end - work->recorded.end)};
        }
      }
      time.start = std::max(time.start, previous_end);
      previous_end = std::max(time.start, time.end);
      lengths.push_back(previous_end - time.start);
    }
    return lengths;
  }

 private:
  struct Bounds {
    Interval recorded;
    Interval played;
  };

  // When the host would reach an instant if it never waited for a device.
  Duration unhindered(Duration time) {
    return time - removed_.until(time) - scaled(scaled_.until(time), 1 - change_.host_scale);
  }

  Duration host_time(Duration time) {
    const std::span passed(known_.waits.data(), delays_.size() - 1);
    const auto later = passed.empty() || passed.back().blocked.end <= time
                           ? passed.end()
                           : std::ranges::upper_bound(passed, time, {}, [](const Wait& wait) {
                               return wait.blocked.end;
                             });
    return unhindered(time) + delays_[later - passed.begin()];
  }

  void pass_waits(Duration until) {
    while (delays_.size() <= known_.waits.size()) {
      const Wait& wait = known_.waits[delays_.size() - 1];
      if (wait.blocked.end > until || wait.work >= ends_.size()) return;
      const Duration released =
          ends_[wait.work] + wait.blocked.end - known_.work[wait.work].time.end;
      const bool is_skipped = change_.skips_wait && change_.skips_wait(wait);
      delays_.push_back(is_skipped
                            ? delays_.back()
                            : std::max(delays_.back(), released - unhindered(wait.blocked.end)));
    }
  }

  void play(const Work& item) {
    Duration start = Duration::min();
    const auto after = [&](Work::Cause cause, Duration recorded, Duration played, Duration usual) {
      const Duration delay = item.time.start - recorded;
      const bool is_kept = cause == item.last_ready && !change_.starts_work_at_once;
      start = std::max(start, played + (is_kept ? delay : std::min(delay, usual)));
    };
    if (item.launched != Dependencies::kNotLaunched) {
      after(Work::Cause::kLaunch, item.launched, host_time(item.launched), kLaunchDelay);
    }
    for (const auto& [cause, index] : {std::pair(Work::Cause::kPrevious, item.previous),
                                       std::pair(Work::Cause::kOther, item.other)}) {
      if (index != kNone) after(cause, known_.work[index].time.end, ends_[index], kStreamDelay);
    }
    const std::vector<Dependencies::StreamWait>& waits = known_.stream_waits;
    for (; next_stream_wait_ < waits.size() && waits[next_stream_wait_].work == ends_.size();
         ++next_stream_wait_) {
      const std::uint32_t index = waits[next_stream_wait_].awaited;
      start = std::max(start, ends_[index] + std::min(item.time.start - known_.work[index].time.end,
                                                      kStreamDelay));
    }
    const double scale = change_.scale_of_work ? change_.scale_of_work(item.event) : 1;
    ends_.push_back(start + scaled(item.time.length(), scale));
    if (item.is_earlier && item.time.end == known_.steps.front().time.start) {
      earlier_gain_ = item.time.end - ends_.back();
    }

    if (item.step == kNone) return;
    std::optional<Bounds>& bounds = bounds_[item.step];
    if (!bounds) bounds = {item.time, {start, ends_.back()}};
    bounds->recorded.end = std::max(bounds->recorded.end, item.time.end);
    bounds->played.end = std::max(bounds->played.end, ends_.back());
  }

  const Dependencies& known_;
  const Change& change_;
  RunningLength removed_;
  RunningLength scaled_;
  size_t next_stream_wait_ = 0;
  Duration earlier_gain_{};
  std::vector<Duration> ends_;                 // Of the work played so far.
  std::vector<Duration> delays_{Duration()};   // The host's, before each wait and after the last.
  std::vector<std::optional<Bounds>> bounds_;  // Of each step's work.
};

struct UnchangedReplay {
  std::vector<Duration> lengths;

  static UnchangedReplay of(const Selection& selection) { return {replay(selection, {})}; }
};

}  // namespace

std::vector<Duration> replay(const Selection& selection, const Change& change) {
  const auto& known = selection.shared<Dependencies>();
  const std::vector<Duration> all =
      Player(known, change, removed_time(known, change)).step_lengths();
  if (selection.profile().steps.empty()) {
    return selection.windows().empty() ? std::vector<Duration>() : all;
  }
  std::vector<Duration> chosen;
  for (std::uint32_t step = 0; step < all.size(); ++step) {
    if (selection.has_step(step)) chosen.push_back(all[step]);
  }
  return chosen;
}

std::vector<Duration> savings(const Selection& selection, const Change& change) {
  std::vector<Duration> saved;
  std::vector<Duration> after;
  in_parallel([&] { after = replay(selection, change); },
              [&] { saved = selection.shared<UnchangedReplay>().lengths; });
  for (size_t step = 0; step < saved.size(); ++step) saved[step] -= after[step];
  return saved;
}

}  // namespace opscope
