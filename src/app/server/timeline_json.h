#pragma once

#include <string>
#include <vector>

#include "app/server/open_run.h"
#include "app/server/shown_part.h"
#include "base/text/json_writer.h"

// web/src/data/timeline_types.ts describes the same shapes.
namespace opscope::server {

// Hosts, steps, rows and counters: all but the events.
void write_layout(const timeline::Timeline& timeline, const Outline& outline, JsonWriter& json);

struct WindowRequest {
  timeline::Span span;
  double pixels = 0;
  std::vector<std::uint32_t> levels;
  std::vector<std::uint32_t> counters;
  EventQuery query;  // If it is a search, slices say whether they match.
};

// With no more lines than this, a picture can always be made coarse enough to fit.
constexpr size_t kMostLinesInWindow = 1000;
constexpr size_t kMostWindowBytes = 1'000'000;

// What those lines show of the span, in fewer than kMostWindowBytes.
std::string window_json(const OpenRun& run, const WindowRequest& request);

// One object.
void write_arguments(const timeline::Event& event, JsonWriter& json);

// The number of the step that it belongs to.
std::optional<std::int64_t> step_of(const timeline::Event& event);

// With `details`, also its arguments and its arrows.
void write_event(const OpenRun& run, timeline::EventId id, bool details, JsonWriter& json);

}  // namespace opscope::server
