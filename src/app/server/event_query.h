#pragma once

#include "app/server/appearance.h"
#include "derive/selection/request.h"
#include "features/row_links.h"
#include "timeline/timeline.h"

namespace opscope::server {

// The events that meet all of its parts.
struct EventQuery {
  std::string text;  // As `events_with` takes it.
  std::string link;  // With `row`: the events of that row of a table.
  std::string row;
  Filter filter;
  std::optional<timeline::Span> within;
  std::vector<std::uint32_t> tracks;  // Among the timeline's rows. With none, all.

  // Steps, ranks and devices alone only say where to look.
  bool is_search() const { return !text.empty() || !link.empty() || !filter.match.empty(); }
  bool operator==(const EventQuery&) const = default;
};

// By id.
std::vector<bool> events_found(const timeline::Timeline& timeline, const Appearance& appearance,
                               const EventQuery& query);

// The ids of each row's events, in order. `only` is by id; without it, all count.
std::map<std::string, std::vector<timeline::EventId>> events_by_row(
    const timeline::Events& events, const RowLink& link, const Filter& filter,
    const std::vector<bool>* only = nullptr);

}  // namespace opscope::server
