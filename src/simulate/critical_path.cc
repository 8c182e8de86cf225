#include "simulate/critical_path.h"

#include <algorithm>

#include "derive/activity/host_states.h"
#include "derive/dependencies/dependencies.h"

namespace opscope {
namespace {

// Walks back from a step's end, always to the cause that was ready last.
class PathWalker {
 public:
  explicit PathWalker(const Dependencies& known) : known_(known) {}

  void walk(const Step& step, std::uint32_t last_work) {
    start_ = step.time.start;
    now_ = step.time.end;
    const bool ends_on_device =
        last_work != kNone &&
        (step.marked_on_device || known_.work[last_work].time.end >= step.host_time.end);
    for (std::uint32_t at = ends_on_device ? last_work : kNone; now_ > start_;) {
      at = at == kNone ? cross_host() : cross_work(known_.work[at]);
    }
  }

  std::vector<PathSpan> device_spans;
  std::vector<Interval> host_time;

 private:
  Interval back_to(Duration time) {
    const Duration end = std::exchange(now_, std::clamp(time, start_, now_));
    return {now_, end};
  }

  void add_device_span(Duration from, EventRef event) {
    const Interval time = back_to(from);
    if (time.start < time.end) device_spans.push_back({time, event, true});
  }

  // Both return the work that comes before, or kNone for the host.
  std::uint32_t cross_work(const Dependencies::Work& item) {
    using enum Dependencies::Work::Cause;
    add_device_span(item.time.end, {});
    add_device_span(item.time.start, item.event);
    if (item.last_ready != kLaunch) return item.last_ready == kOther ? item.other : item.previous;
    add_device_span(item.launched, {});
    return kNone;
  }

  std::uint32_t cross_host() {
    const std::vector<Dependencies::Wait>& waits = known_.waits;
    auto wait =
        std::ranges::upper_bound(waits, now_, {}, [](auto& each) { return each.blocked.end; });
    while (wait != waits.begin() && (--wait)->blocked.end > start_) {
      if (wait->blocked.start == wait->blocked.end) continue;
      host_time.push_back(back_to(wait->blocked.end));
      return wait->work;
    }
    host_time.push_back(back_to(start_));
    return kNone;
  }

  const Dependencies& known_;
  Duration start_{};
  Duration now_{};
};

}  // namespace

std::vector<PathSpan> critical_path(const Selection& selection) {
  const auto& known = selection.shared<Dependencies>();
  std::vector<std::uint32_t> last_work(known.steps.size(), kNone);
  for (std::uint32_t index = 0; index < known.work.size(); ++index) {
    const Dependencies::Work& item = known.work[index];
    if (item.step == kNone) continue;
    std::uint32_t& last = last_work[item.step];
    if (last == kNone || known.work[last].time.end <= item.time.end) last = index;
  }
  PathWalker walker(known);
  for (std::uint32_t step = 0; step < known.steps.size(); ++step) {
    if (selection.has_step(selection.profile().steps.empty() ? kNone : step)) {
      walker.walk(known.steps[step], last_work[step]);
    }
  }
  std::vector<PathSpan> path = std::move(walker.device_spans);
  selection.shared<HostStates>().attribute(
      selection.profile(), IntervalSet::of(std::move(walker.host_time)),
      [&](EventRef event, Interval time) {
        path.push_back({time, event ? enclosing_op(selection.profile(), event) : event});
      });
  std::ranges::sort(path, {}, &PathSpan::time);
  return path;
}

}  // namespace opscope
