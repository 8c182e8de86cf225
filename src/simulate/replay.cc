#include "simulate/replay.h"

#include <algorithm>
#include <array>

#include "base/hash_map.h"
#include "base/parallel/parallel.h"
#include "derive/activity/collective_calls.h"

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
    if (all.empty()) return {};
    next_ = partition_point_near(std::span(all), next_, [&](Interval i) { return i.end <= time; });
    const bool is_inside = next_ < all.size() && all[next_].start < time;
    return before_[next_] + (is_inside ? time - all[next_].start : Duration());
  }

 private:
  IntervalSet set_;
  std::vector<Duration> before_{Duration()};
  size_t next_ = 0;
};

// The ranks' profilers start at different times, and what they saw before the steps moves nothing.
IntervalSet from_first_step(const Dependencies& known, const IntervalSet& time) {
  return time.within(IntervalSet::of({{known.steps.front().host_time.start, kTimeLimit}}));
}

IntervalSet removed_time(const Dependencies& known, const Change& change) {
  IntervalSet blocked;
  for (const Wait& wait : known.waits) blocked.append(wait.blocked);
  return blocked.united_with(from_first_step(known, change.removed_host_time));
}

// The clock of a rank that is replayed alone.
struct PlainClock {
  using Time = Duration;

  static Time at(Duration time) { return time; }
  static Time never() { return Duration::min(); }
  static void raise(Time& time, Time other) { time = std::max(time, other); }
  static std::optional<Time> join(const Work& /*item*/, Time /*start*/, double /*scale*/,
                                  bool /*in_turn*/) {
    return std::nullopt;
  }
};

// That of a rank in a job, where each time depends on when some collectives end.
class OpenClock {
 public:
  struct Time {
    // A rank has a few streams that communicate, and each term stands for one.
    static constexpr size_t kMostTerms = 5;

    std::array<Skeleton::Term, kMostTerms> terms{};
    std::uint32_t count = 0;

    std::span<const Skeleton::Term> all() const { return {terms.data(), count}; }
    friend Time operator+(Time time, Duration delay) {
      for (Skeleton::Term& term : std::span(time.terms).first(time.count)) term.time += delay;
      return time;
    }
  };

  explicit OpenClock(const CollectiveCalls& calls) : calls_(calls) {
    skeleton_.arrivals.resize(calls.calls.size());
    for (std::uint32_t call = 0; call < calls.events.size(); ++call)
      anchors_[key_of(calls.events[call])] = call + 1;
  }

  static Time at(Duration time) { return {{Skeleton::Term{0, time}}, 1}; }
  static Time never() { return {}; }

  void raise(Time& time, const Time& other) const {
    if (time.count == 0) {
      time = other;
      return;
    }
    for (const Skeleton::Term& term : other.all()) add(time, term);
  }

  // If the work is a collective, notes when the rank arrives at it, and returns its end.
  std::optional<Time> join(const Work& item, Time start, double scale, bool in_turn) {
    const auto found = anchors_.find(key_of(item.event));
    if (found == anchors_.end() || item.time != calls_.calls[found->second - 1].time)
      return std::nullopt;
    if (in_turn) raise(start, last_end_);
    skeleton_.arrivals[found->second - 1] = {keep(start), scale};
    return last_end_ = Time{{Skeleton::Term{found->second, item.time.end}}, 1};
  }

  Skeleton finish(const std::vector<std::pair<Time, Time>>& steps) && {
    for (const auto& [start, end] : steps) skeleton_.steps.push_back({keep(start), keep(end)});
    return std::move(skeleton_);
  }

 private:
  static std::uint64_t key_of(EventRef event) {
    return std::uint64_t{event.track} << 32 | event.index;
  }

  // Whether `later` can never be the earlier one, since its collective had to wait for the other's.
  bool covers(const Skeleton::Term& later, const Skeleton::Term& term) const {
    if (later.anchor == 0) return false;
    const Duration since_its_end = later.time - calls_.calls[later.anchor - 1].time.end;
    return std::ranges::any_of(skeleton_.terms_of(skeleton_.arrivals[later.anchor - 1].moment),
                               [&](const Skeleton::Term& before) {
                                 return before.anchor == term.anchor &&
                                        before.time + since_its_end >= term.time;
                               });
  }

  void add(Time& time, const Skeleton::Term& term) const {
    // Nearly always, both follow from the same collectives.
    for (Skeleton::Term& each : std::span(time.terms).first(time.count)) {
      if (each.anchor != term.anchor) continue;
      each.time = std::max(each.time, term.time);
      return;
    }
    if (std::ranges::any_of(time.all(),
                            [&](const Skeleton::Term& each) { return covers(each, term); }))
      return;
    const auto own = std::span(time.terms).first(time.count);
    time.count -=
        static_cast<std::uint32_t>(std::ranges::remove_if(own, [&](const Skeleton::Term& each) {
                                     return covers(term, each);
                                   }).size());
    if (time.count < Time::kMostTerms) {
      time.terms[time.count++] = term;
      return;
    }
    // The collective with the most slack is the least likely to matter.
    Skeleton::Term& weakest = *std::ranges::min_element(
        own, {}, [](const Skeleton::Term& each) { return std::pair(each.anchor == 0, each.time); });
    if (term.anchor == 0 || term.time > weakest.time) weakest = term;
  }

  Skeleton::Moment keep(const Time& time) {
    skeleton_.terms.insert(skeleton_.terms.end(), time.all().begin(), time.all().end());
    return {static_cast<std::uint32_t>(skeleton_.terms.size() - time.count), time.count};
  }

  const CollectiveCalls& calls_;
  HashMap<std::uint64_t, std::uint32_t> anchors_;
  Time last_end_;
  Skeleton skeleton_;
};

template <class Clock>
class Player {
 public:
  using Time = Clock::Time;

  Player(const Dependencies& known, const Change& change, Clock& clock)
      : Player(known, change, clock, removed_time(known, change)) {}

  // When each step starts and ends.
  [[gnu::flatten]] std::vector<std::pair<Time, Time>> play_steps() && {
    ends_.reserve(known_.work.size());
    for (const Work& item : known_.work) {
      pass_waits(item.time.start);
      play(item);
    }
    pass_waits(Duration::max());

    std::vector<std::pair<Time, Time>> steps;
    // The first step starts where it was recorded to, but for what its earlier work has gained.
    const Step& first = known_.steps.front();
    Time previous_end = first.time.start <= first.host_time.start ? Clock::never() : earlier_end_;
    for (size_t i = 0; i < known_.steps.size(); ++i) {
      const Step& step = known_.steps[i];
      Time start = host_time(step.host_time.start);
      Time end = host_time(step.host_time.end);
      if (const std::optional<Bounds>& work = bounds_[i]) {
        clock_.raise(end, work->end);
        if (step.marked_on_device) {
          start = work->start + (step.time.start - work->recorded.start);
          end = work->end + (step.time.end - work->recorded.end);
        }
      }
      clock_.raise(start, previous_end);
      clock_.raise(end, start);
      steps.emplace_back(start, previous_end = end);
    }
    return steps;
  }

 private:
  struct Bounds {
    Interval recorded;
    Time start;
    Time end;
  };

  Player(const Dependencies& known, const Change& change, Clock& clock, const IntervalSet& removed)
      : known_(known),
        change_(change),
        clock_(clock),
        removed_(removed),
        scaled_(from_first_step(known, change.scaled_host_time).without(removed)),
        bounds_(known.steps.size()) {}

  // When the host would reach an instant if it never waited for a device.
  Duration unhindered(Duration time) {
    return time - removed_.until(time) - scaled(scaled_.until(time), 1 - change_.host_scale);
  }

  Time host_time(Duration time) {
    const std::span passed(known_.waits.data(), delays_.size() - 1);
    const auto later = passed.empty() || passed.back().blocked.end <= time
                           ? passed.end()
                           : std::ranges::upper_bound(passed, time, {}, [](const Wait& wait) {
                               return wait.blocked.end;
                             });
    return delays_[later - passed.begin()] + unhindered(time);
  }

  void pass_waits(Duration until) {
    while (delays_.size() <= known_.waits.size()) {
      const Wait& wait = known_.waits[delays_.size() - 1];
      if (wait.blocked.end > until || wait.work >= ends_.size()) return;
      const Time released = ends_[wait.work] + (wait.blocked.end - known_.work[wait.work].time.end);
      Time delay = delays_.back();
      if (!change_.skips_wait || !change_.skips_wait(wait))
        clock_.raise(delay, released + -unhindered(wait.blocked.end));
      delays_.push_back(delay);
    }
  }

  Time start_of(const Work& item) {
    Time start = Clock::never();
    const auto after = [&](Work::Cause cause, Duration recorded, const Time& played,
                           Duration usual) {
      const Duration delay = item.time.start - recorded;
      const bool is_kept = cause == item.last_ready && !change_.starts_work_at_once;
      clock_.raise(start, played + (is_kept ? delay : std::min(delay, usual)));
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
      clock_.raise(start, ends_[index] + std::min(item.time.start - known_.work[index].time.end,
                                                  kStreamDelay));
    }
    return start;
  }

  void play(const Work& item) {
    const Time start = start_of(item);
    const double scale = change_.scale_of_work ? change_.scale_of_work(item.event) : 1;
    const std::optional<Time> joined =
        clock_.join(item, start, scale, change_.overlaps_communication);
    const Time end = joined ? *joined : start + scaled(item.time.length(), scale);
    ends_.push_back(joined && change_.overlaps_communication ? start : end);
    if (item.is_earlier && item.time.end == known_.steps.front().time.start) earlier_end_ = end;

    if (item.step == kNone) return;
    std::optional<Bounds>& bounds = bounds_[item.step];
    if (!bounds) bounds = {item.time, start, end};
    bounds->recorded.end = std::max(bounds->recorded.end, item.time.end);
    clock_.raise(bounds->end, end);
  }

  const Dependencies& known_;
  const Change& change_;
  Clock& clock_;
  RunningLength removed_;
  RunningLength scaled_;
  size_t next_stream_wait_ = 0;
  Time earlier_end_ = Clock::at(known_.steps.front().time.start);
  std::vector<Time> ends_;                     // Of the work played so far.
  std::vector<Time> delays_{Clock::at({})};    // The host's, before each wait and after the last.
  std::vector<std::optional<Bounds>> bounds_;  // Of each step's work.
};

struct HostExchanges {
  Dependencies known;

  static HostExchanges of(const Selection& selection) {
    return {Dependencies::of_exchanges(selection, selection.shared<CollectiveCalls>().events)};
  }
};

std::vector<std::pair<Duration, Duration>> play_alone(const Selection& selection,
                                                      const Change& change) {
  PlainClock clock;
  return Player(selection.shared<Dependencies>(), change, clock).play_steps();
}

struct UnchangedReplay {
  std::vector<Duration> lengths;

  static UnchangedReplay of(const Selection& selection) { return {replay(selection, {})}; }
};

}  // namespace

std::vector<Duration> replay(const Selection& selection, const Change& change) {
  std::vector<Duration> all;
  for (const auto& [start, end] : play_alone(selection, change)) all.push_back(end - start);
  if (selection.profile().steps.empty()) {
    return selection.windows().empty() ? std::vector<Duration>() : all;
  }
  std::vector<Duration> chosen;
  for (std::uint32_t step = 0; step < all.size(); ++step) {
    if (selection.has_step(step)) chosen.push_back(all[step]);
  }
  return chosen;
}

Skeleton skeleton_of(const Selection& selection, const Change& change) {
  const auto& calls = selection.shared<CollectiveCalls>();
  OpenClock clock(calls);
  std::vector<std::pair<OpenClock::Time, OpenClock::Time>> steps;
  // Beside a device's work, the host's exchanges are only time on the host.
  if (calls.calls.empty() ||
      (calls.are_on_host() && !selection.shared<Dependencies>().work.empty())) {
    for (const auto& [start, end] : play_alone(selection, change))
      steps.emplace_back(OpenClock::at(start), OpenClock::at(end));
  } else {
    const Dependencies& known = calls.are_on_host() ? selection.shared<HostExchanges>().known
                                                    : selection.shared<Dependencies>();
    steps = Player(known, change, clock).play_steps();
  }
  return std::move(clock).finish(steps);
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
