#include "app/server/question_routes.h"

#include <algorithm>

#include "app/server/api_routes.h"
#include "app/server/page_json.h"
#include "app/server/site.h"
#include "session/diff_runs.h"
#include "session/registry.h"
#include "sql/sql.h"

namespace opscope::server {
namespace {

// Enough to scan tens of millions of events. A client that has gone holds a core no longer.
constexpr std::int64_t kDefaultQueryMs = 10'000;
constexpr std::int64_t kMostQueryMs = 60'000;
// A result is held twice, as cells and as text.
constexpr size_t kMostQueryRows = 100'000;
constexpr size_t kMostQueryBytes = 64 << 20;

Result query_result(Site& site, const HttpRequest& request) {
  const bool has_timeout = request.query.contains("timeout_ms");
  const SqlLimits limits{
      .time = std::chrono::milliseconds(has_timeout ? request.integer("timeout_ms", 1, kMostQueryMs)
                                                    : kDefaultQueryMs),
      .rows = kMostQueryRows,
      .bytes = kMostQueryBytes};
  const Filter filter = Filter::of(request.query);
  return run_sql(site.open(request)->loaded().run(), request.text("query"), filter, limits);
}

Diff diff_result(Site& site, const HttpRequest& request, const std::string& after_name,
                 const std::string& after_version) {
  if (request.text("before").empty()) {
    throw Error("before takes the name of the run to compare with, from /api/v1/runs.");
  }
  const Filter filter = Filter::of(request.query);
  const DiffOptions options = DiffOptions::parse(request.query);
  // All are held here, as the cache may have room for only one.
  std::vector<std::shared_ptr<const OpenRun>> held{site.load(after_name, after_version)->get(),
                                                   site.load(request.text("before"))->get()};
  const std::shared_ptr<const Listing> listing = site.catalog().listing();
  const auto side = [&](size_t own, size_t other) {
    ChosenRun first = held[own]->loaded().run();
    // Repeats may have come or gone since it was loaded.
    const auto listed = std::ranges::find(listing->found.runs, first.run.name, &Run::name);
    if (listed != listing->found.runs.end()) first.repeats = listing->choose(*listed).repeats;
    std::vector<ChosenRun> runs = side_of(first, held[other]->loaded().run());
    for (ChosenRun& repeat : std::span(runs).subspan(1)) {
      repeat = held.emplace_back(site.load(repeat.run.name)->get())->loaded().run();
    }
    return runs;
  };
  return diff_runs(side(1, 0), side(0, 1), filter, options);
}

HttpResponse for_the_page(const Result& result, const HttpRequest& request) {
  return json_response(
      [&](JsonWriter& json) { write_page_result(result, request.text("by"), json); });
}

}  // namespace

HttpResponse answer_sql(Site& site, HttpRequest& request) {
  refuse_unknown(request, with_usual_parameters({"query", "run", "version", "timeout_ms"}));
  Result result = query_result(site, request);
  const bool is_cut = std::ranges::count(result.warnings, "rows-left-out", &Warning::id) > 0;
  HttpResponse response = rendered(std::move(result), request);
  // CSV has no place for the warning.
  if (is_cut) response.headers["Opscope-Warning"] = "rows-left-out";
  return response;
}

HttpResponse answer_page_sql(Site& site, HttpRequest& request) {
  return for_the_page(query_result(site, request), request);
}

HttpResponse answer_diff(Site& site, HttpRequest& request) {
  refuse_unknown(request, with_usual_parameters({"before", "after"}, diff_option_specs()));
  return rendered(diff_result(site, request, request.text("after"), ""), request);
}

HttpResponse answer_page_diff(Site& site, HttpRequest& request) {
  return for_the_page(diff_result(site, request, request.text("run"), request.text("version")),
                      request);
}

}  // namespace opscope::server
