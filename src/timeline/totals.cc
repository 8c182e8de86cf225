#include "timeline/totals.h"

#include <algorithm>
#include <map>

#include "base/hash_map.h"
#include "model/sweep.h"

namespace opscope::timeline {
namespace {

struct Sum {
  std::int64_t events = 0;
  double time_us = 0;
};

using Sums = std::map<std::tuple<bool, std::string_view, std::string_view>, Sum>;

double overlap_us(Span a, Span b) {
  return std::max(std::min(a.end, b.end) - std::max(a.start, b.start), 0.0);
}

void add(Sum& into, const Sum& sum) {
  into.events += sum.events;
  into.time_us += sum.time_us;
}

void add_strand(const Strand& strand, Span window, Sums& ops, Sums& events) {
  const Profile& profile = *strand.profile;
  const Track& track = strand.track();
  HashMap<OpId, Sum> by_op;
  HashMap<LabelId, Sum> by_label;
  for (EventIndex i = 0; i < track.size() && strand.to_us(track.start[i]) < window.end; ++i) {
    const Event event{&strand, i};
    if (!lies_in(event.span(), window)) continue;
    add(by_label[track.label[i]], {1, overlap_us(event.span(), window)});
    if (is_counted(event)) ++by_op[event.op()].events;
  }
  if (!by_op.empty()) {
    for_each_own_span(strand, [&](EventIndex i, Span own) {
      if (lies_in(own, window)) by_op[Event{&strand, i}.op()].time_us += overlap_us(own, window);
    });
  }
  const StringPool& strings = profile.strings;
  for (const auto& [op, sum] : by_op) {
    add(ops[{track.on_device(), op == kNone ? kNoOp : strings[profile.ops[op].name],
             op == kNone ? "" : strings[profile.ops[op].type]}],
        sum);
  }
  for (const auto& [id, sum] : by_label) {
    const Label& label = profile.labels[id];
    add(events[{track.on_device(), strings[label.name], name_of(label.kind)}], sum);
  }
}

std::vector<Total> longest_first(const Sums& sums) {
  std::vector<Total> totals;
  for (const auto& [key, sum] : sums) {
    const auto& [on_device, name, type] = key;
    totals.push_back({on_device, name, type, sum.events, sum.time_us});
  }
  std::ranges::stable_sort(totals, std::greater(), &Total::time_us);
  return totals;
}

}  // namespace

bool lies_in(Span event, Span window) {
  return event.start < window.end && (event.end > window.start || event.start >= window.start);
}

bool is_counted(const Event& event) { return event.track().has_self_time(event.label()); }

void for_each_own_span(const Strand& strand, const std::function<void(EventIndex, Span)>& visit) {
  for_each_counted_interval(*strand.profile, strand.track(),
                            [&](EventIndex i, Interval own) { visit(i, strand.span(own)); });
}

Totals totals_within(const Timeline& timeline, Span window, std::span<const std::uint32_t> rows) {
  Sums ops;
  Sums events;
  for (const std::uint32_t row : rows) {
    for (const Strand* strand : timeline.rows()[row].strands) {
      add_strand(*strand, window, ops, events);
    }
  }
  return {longest_first(ops), longest_first(events)};
}

}  // namespace opscope::timeline
