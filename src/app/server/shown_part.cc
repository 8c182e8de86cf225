#include "app/server/shown_part.h"

#include <algorithm>
#include <set>
#include <utility>

#include "app/server/timeline_json.h"

namespace opscope::server {
namespace {

using namespace timeline;

bool passes(const Event& event, const Selection& selection) {
  const Filter& filter = selection.request().filter;
  if (!selection.has_device(event.track().device)) return false;
  if (filter.steps) {
    const std::optional<std::int64_t> step = step_of(event);
    if (!step || !filter.steps->contains(*step)) return false;
  }
  return selection.matches_name(event.label().name) || selection.matches_op(event.op());
}

}  // namespace

Outline Outline::of(const Timeline& timeline, const Filter& filter) {
  Outline outline{.hosts = timeline.hosts(), .rows = timeline.rows(), .steps = filter.steps};
  std::set<std::uint32_t> chosen;
  for (timeline::Row& row : outline.rows) {
    const Strand& strand = *row.strands.front();
    const Profile& profile = *strand.profile;
    const Device& device = profile.devices[strand.track().device];
    const bool is_chosen = is_selected(profile, filter) && filter.has_device(device.name) &&
                           (filter.has_host(profile.host) || filter.has_host(device.task));
    if (is_chosen)
      chosen.insert(row.participant);
    else
      row.events = 0;
  }
  std::erase_if(outline.hosts,
                [&](const Host& host) { return !chosen.contains(host.participant); });
  for (const NamedCounter& counter : timeline.counters()) outline.counters.push_back(&counter);
  return outline;
}

ShownPart::ShownPart(const Timeline& timeline, const Filter& filter)
    : is_shown_(timeline.events().size()) {
  const Events& events = timeline.events();
  const Request request{filter};
  std::optional<Selection> selection;
  for (const Strand& strand : events.strands()) {
    if (!is_selected(*strand.profile, filter)) continue;
    if (strand.id == 0) selection.emplace(*strand.profile, request);
    for (EventIndex index = 0; selection && index < strand.track().size(); ++index)
      is_shown_[strand.first + index] = passes({&strand, index}, *selection);
  }
  outline_.hosts = timeline.hosts();
  for (Host& host : outline_.hosts) {
    std::erase_if(host.steps, [&](const StepBand& step) {
      return filter.steps && !filter.steps->contains(step.number);
    });
  }
  for (const timeline::Row& row : timeline.rows()) add_row(timeline, row);
  for (const NamedCounter& counter : timeline.counters()) add_counter(counter, filter);
  outline_.has_activity = std::cmp_equal(events_, events.size());
}

void ShownPart::add_row(const Timeline& timeline, timeline::Row row) {
  const auto all_levels = std::span(timeline.levels()).subspan(row.first_level, row.levels);
  row.first_level = static_cast<std::uint32_t>(levels_.size());
  row.levels = row.events = 0;
  for (const Level& level : all_levels) {
    std::uint32_t shown = 0;
    for (std::uint32_t i = 0; i < level.size(); ++i) shown += has(level.id(i)) ? 1 : 0;
    if (shown == 0) continue;
    levels_.push_back(&level);
    ++row.levels;
    row.events += shown;
  }
  events_ += row.events;
  if (row.events > 0) outline_.rows.push_back(std::move(row));
}

void ShownPart::add_counter(const NamedCounter& counter, const Filter& filter) {
  // Nothing says which device or op a counter is about.
  if (!filter.devices.empty() || !filter.match.empty()) return;
  if (!filter.steps) {
    outline_.counters.push_back(&counter);
    return;
  }
  NamedCounter clipped{counter.participant, counter.name, counter.is_bytes};
  for (const StepBand& step :
       std::ranges::find(outline_.hosts, counter.participant, &Host::participant)->steps) {
    for (const CounterPoint& point : counter.values.points(step.span, 0)) {
      clipped.values.append(std::max(point.time_us, step.span.start), point.last);
    }
  }
  if (clipped.values.size() == 0) return;
  outline_.counters.push_back(&clipped_counters_.emplace_back(std::move(clipped)));
}

}  // namespace opscope::server
