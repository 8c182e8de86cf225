#include "app/record/cuda/process_trace.h"

#include <algorithm>

namespace opscope {

void ProcessTrace::keep_only(std::int64_t from_ns, std::int64_t until_ns) {
  start_ns = from_ns;
  end_ns = until_ns;
  const auto begins_outside = [&](const auto& event) {
    return event.start_ns < from_ns || event.start_ns > until_ns;
  };
  std::erase_if(ranges, begins_outside);
  for (Range& range : ranges) {
    range.is_finished = range.is_finished && range.end_ns <= until_ns;
    range.end_ns = std::min(range.end_ns, until_ns);
  }
  std::erase_if(calls, begins_outside);
  HashSet<std::uint64_t> launched;
  for (Call& call : calls) {
    call.end_ns = std::min(call.end_ns, until_ns);
    launched.insert(call.correlation);
  }
  std::erase_if(work, [&](const Work& item) {
    return begins_outside(item) && !launched.contains(item.correlation);
  });
}

void ProcessTrace::find_async_ranges() {
  HashSet<std::uint64_t> async_types;
  const auto rule_out = [&](const Range& range) {
    if (range.form == Range::Form::kStarted) async_types.insert(range_names[range.name].type);
  };
  HashMap<std::uint64_t, std::vector<const Range*>> open_on;
  for (const Range& range : ranges) {
    if (range.is_async) rule_out(range);
    if (range.is_async || range.form == Range::Form::kMark) continue;
    std::vector<const Range*>& open = open_on[range.thread];
    while (!open.empty() && open.back()->end_ns < range.end_ns) {
      if (const Range& earlier = *open.back(); earlier.end_ns > range.start_ns) {
        rule_out(earlier);
        rule_out(range);
      }
      open.pop_back();
    }
    open.push_back(&range);
  }
  for (Range& range : ranges) {
    range.is_async =
        range.form == Range::Form::kStarted && async_types.contains(range_names[range.name].type);
  }
}

}  // namespace opscope
