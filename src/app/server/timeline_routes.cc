#include "app/server/timeline_routes.h"

#include "app/server/site.h"
#include "app/server/timeline_json.h"
#include "timeline/totals.h"

namespace opscope::server {
namespace {

using namespace timeline;

// Far beyond any profile, and far from overflow.
constexpr double kLatestUs = 1e18;
constexpr double kShortestUs = 1e-6;
constexpr double kSameInstantUs = 1e-4;
constexpr double kMostPixels = 20'000;

Span span_in(const HttpRequest& request) {
  const Span span{request.number("start_us", -kLatestUs, kLatestUs),
                  request.number("end_us", -kLatestUs, kLatestUs)};
  if (span.length() < kShortestUs) throw Error("end_us must come after start_us.");
  return span;
}

EventQuery query_in(const HttpRequest& request, const Timeline& timeline) {
  EventQuery query{
      .text = request.text("find"),
      .link = request.text("of"),
      .row = request.text("row"),
      .filter = Filter::of(request.query),
      .tracks = request.numbers("rows", timeline.rows().size(), timeline.rows().size())};
  if (request.query.contains("from_us"))
    query.within = {request.number("from_us", -kLatestUs, kLatestUs),
                    request.number("to_us", -kLatestUs, kLatestUs)};
  return query;
}

// By its number, or by its level and start, which outlast a change of the run's other files.
EventId event_in(const HttpRequest& request, const Timeline& timeline) {
  if (!request.query.contains("level"))
    return static_cast<EventId>(
        request.integer("id", 0, std::int64_t{timeline.events().size()} - 1));
  const Level& level =
      timeline.levels()[request.integer("level", 0, std::ssize(timeline.levels()) - 1)];
  const double start = request.number("start_us", -kLatestUs, kLatestUs);
  const Span around{start - kSameInstantUs, start + kSameInstantUs};
  std::int64_t twins = request.integer("nth", 0, INT32_MAX);
  for (auto [at, last] = level.within(around); at < last; ++at) {
    if (level.start(at) >= around.start && twins-- == 0) return level.id(at);
  }
  throw Error("no event starts at that time on that track.");
}

void write_totals(const std::vector<Total>& totals, JsonWriter& json) {
  json.begin_array();
  for (const Total& total : totals) {
    json.begin_array().string(total.on_device ? "device" : "host").string(total.name);
    json.string(total.type).integer(total.events).number(total.time_us).end_array();
  }
  json.end_array();
}

}  // namespace

HttpResponse answer_layout(Site& site, HttpRequest& request) {
  const auto run = site.open(request);
  return json_response([&](JsonWriter& json) {
    write_layout(run->timeline(), Outline::of(run->timeline(), Filter::of(request.query)), json);
  });
}

HttpResponse answer_window(Site& site, HttpRequest& request) {
  const auto run = site.open(request);
  const Timeline& timeline = run->timeline();
  const WindowRequest window{
      .span = span_in(request),
      .pixels = request.number("pixels", 1, kMostPixels),
      .levels = request.numbers("levels", timeline.levels().size(), kMostLinesInWindow),
      .counters = request.numbers("counters", timeline.counters().size(), kMostLinesInWindow),
      .query = query_in(request, timeline)};
  return {.body = window_json(*run, window)};
}

HttpResponse answer_event(Site& site, HttpRequest& request) {
  const auto run = site.open(request);
  const EventId id = event_in(request, run->timeline());
  return json_response(
      [&](JsonWriter& json) { write_event(*run, id, request.query.contains("details"), json); });
}

HttpResponse answer_totals(Site& site, HttpRequest& request) {
  const auto run = site.open(request);
  const size_t rows = run->timeline().rows().size();
  const Totals totals =
      totals_within(run->timeline(), span_in(request), request.numbers("rows", rows, rows));
  return json_response([&](JsonWriter& json) {
    write_totals(totals.ops, json.begin_object().key("ops"));
    write_totals(totals.events, json.key("events"));
    json.end_object();
  });
}

HttpResponse answer_search(Site& site, HttpRequest& request) {
  const auto run = site.open(request);
  const auto matches = run->matches(query_in(request, run->timeline()));
  const Matches::Cursor cursor{request.number("start_us", -kLatestUs, kLatestUs),
                               request.integer("id", -1, UINT32_MAX)};
  const auto hit = request.text("way") == "longest" ? matches->longest()
                   : request.text("way") == "back"  ? matches->before(cursor)
                                                    : matches->after(cursor);
  return json_response([&](JsonWriter& json) {
    json.begin_object().key("count").integer(matches->size());
    if (hit)
      write_event(*run, hit->id, false, json.key("number").integer(hit->number).key("event"));
    json.end_object();
  });
}

}  // namespace opscope::server
