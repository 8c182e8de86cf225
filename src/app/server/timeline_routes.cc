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
constexpr double kMostPixels = 20'000;

Span span_in(const HttpRequest& request) {
  const Span span{request.number("start_us", -kLatestUs, kLatestUs),
                  request.number("end_us", -kLatestUs, kLatestUs)};
  if (span.length() < kShortestUs) throw Error("end_us must come after start_us.");
  return span;
}

Query query_in(const HttpRequest& request) {
  Query query{.text = request.text("find")};
  if (request.text("side") == "host") query.side = Query::Side::kHost;
  if (request.text("side") == "device") query.side = Query::Side::kDevice;
  return query;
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
  return json_response(
      [&](JsonWriter& json) { write_layout(run->timeline(), Outline::of(run->timeline()), json); });
}

HttpResponse answer_window(Site& site, HttpRequest& request) {
  const auto run = site.open(request);
  const Timeline& timeline = run->timeline();
  const WindowRequest window{
      .span = span_in(request),
      .pixels = request.number("pixels", 1, kMostPixels),
      .levels = request.numbers("levels", timeline.levels().size(), kMostLinesInWindow),
      .counters = request.numbers("counters", timeline.counters().size(), kMostLinesInWindow),
      .query = query_in(request)};
  return {.body = window_json(*run, window)};
}

HttpResponse answer_event(Site& site, HttpRequest& request) {
  const auto run = site.open(request);
  const auto id = static_cast<EventId>(
      request.integer("id", 0, std::int64_t{run->timeline().events().size()} - 1));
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
  const auto matches = run->matches(query_in(request));
  const Matches::Cursor cursor{request.number("start_us", -kLatestUs, kLatestUs),
                               request.integer("id", -1, UINT32_MAX)};
  const auto hit =
      request.query.contains("backwards") ? matches->before(cursor) : matches->after(cursor);
  return json_response([&](JsonWriter& json) {
    json.begin_object().key("count").integer(matches->size());
    if (hit)
      write_event(*run, hit->id, false, json.key("number").integer(hit->number).key("event"));
    json.end_object();
  });
}

}  // namespace opscope::server
