#include "app/server/event_query.h"

#include <algorithm>

#include "app/server/shown_part.h"
#include "session/registry.h"
#include "timeline/search.h"
#include "timeline/totals.h"

namespace opscope::server {

std::map<std::string, std::vector<timeline::EventId>> events_by_row(const timeline::Events& events,
                                                                    const RowLink& link,
                                                                    const Filter& filter,
                                                                    const std::vector<bool>* only) {
  std::map<std::string, std::vector<timeline::EventId>> all;
  const Request request{filter};
  for (const Profile& profile : events.profiles()) {
    if (!is_selected(profile, filter)) continue;
    RowEvents rows(
        [&](EventRef event) { return only == nullptr || (*only)[events.id_of(profile, event)]; });
    link.gather(Selection(profile, request), rows);
    for (const auto& [row, own] : rows.by_row()) {
      std::vector<timeline::EventId>& ids = all[row];
      for (const EventRef event : own) ids.push_back(events.id_of(profile, event));
    }
  }
  for (auto& [row, ids] : all) std::ranges::sort(ids);
  return all;
}

std::vector<bool> events_found(const timeline::Timeline& timeline, const Appearance& appearance,
                               const EventQuery& query) {
  const timeline::Events& events = timeline.events();
  std::vector<bool> found =
      timeline::events_with(events, query.text, [&](const timeline::Strand& strand, LabelId label) {
        return appearance.caption(strand, label);
      });
  const auto keep = [&](const auto& is_kept) {
    for (timeline::EventId id = 0; id < found.size(); ++id) found[id] = found[id] && is_kept(id);
  };
  if (!query.link.empty()) {
    const std::vector<timeline::EventId> own =
        events_by_row(events, link_named(query.link), query.filter)[query.row];
    keep([&](timeline::EventId id) { return std::ranges::binary_search(own, id); });
  } else if (query.filter != Filter()) {
    const ShownPart shown(timeline, query.filter);
    keep([&](timeline::EventId id) { return shown.has(id); });
  }
  if (query.within)
    keep([&](timeline::EventId id) { return timeline::lies_in(events[id].span(), *query.within); });
  if (!query.tracks.empty()) {
    std::vector<bool> is_asked(events.strands().size());
    for (const std::uint32_t row : query.tracks) {
      for (const timeline::Strand* strand : timeline.rows()[row].strands)
        is_asked[events.index_of(*strand)] = true;
    }
    keep([&](timeline::EventId id) { return is_asked[events.index_of(*events[id].strand)]; });
  }
  return found;
}

}  // namespace opscope::server
