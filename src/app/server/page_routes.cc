#include "app/server/page_routes.h"

#include "app/server/api_routes.h"
#include "app/server/page.h"
#include "app/server/page_json.h"
#include "app/server/site.h"
#include "features/diff/diff.h"
#include "graph/gpus.h"
#include "result/render.h"
#include "session/layout_query.h"
#include "session/registry.h"

namespace opscope::server {
namespace {

// The page asks again at once, so this is how often its progress bar moves.
constexpr std::chrono::milliseconds kProgressInterval{200};

void write_strings(const std::vector<std::string>& texts, JsonWriter& json) {
  json.begin_array();
  for (const std::string& text : texts) json.string(text);
  json.end_array();
}

void write_gpus(JsonWriter& json) {
  json.begin_array();
  for (const graph::TargetGpu& gpu : graph::known_gpus()) {
    json.begin_object().key("name").string(gpu.name);
    json.key("capability").string(gpu.capability_text()).end_object();
  }
  json.end_array();
}

}  // namespace

HttpResponse answer_page(Site& /*site*/, HttpRequest& /*request*/) { return live_page(); }

HttpResponse answer_listing(Site& site, HttpRequest& /*request*/) {
  const std::shared_ptr<const Listing> listing = site.catalog().listing();
  return json_response([&](JsonWriter& json) {
    json.begin_object().key("path").string(listing->path);
    write_json({.tables = {runs_table(listing->found.runs), graphs_table(listing->graphs)},
                .warnings = listing->found.warnings},
               json.key("found"));
    write_strings(listing->unfinished, json.key("unfinished"));
    write_strings(listing->passed_over, json.key("passed_over"));
    write_options(diff_option_specs(), json.key("diff_options"));
    write_options(layout_graph_options(), json.key("graph_options"));
    write_gpus(json.key("gpus"));
    json.key("capture_obstacle").string(site.captures().obstacle());
    json.key("capture_targets").begin_array();
    for (const CaptureTarget& target : site.captures().named()) json.string(target.address());
    json.end_array();
    json.key("most_upload_bytes").integer(kMostUploadBytes).end_object();
  });
}

HttpResponse answer_open(Site& site, HttpRequest& request) {
  const auto loading = site.load(request.text("run"), request.text("version"));
  const bool is_ready = loading->run.wait_for(kProgressInterval) == std::future_status::ready;
  const auto run = is_ready ? loading->get() : nullptr;
  return json_response([&](JsonWriter& json) {
    json.begin_object().key("version").string(loading->version);
    if (run) write_run_outline(run->loaded(), true, json.key("outline"));
    json.key("share").number(loading->progress.share()).end_object();
  });
}

HttpResponse answer_result(Site& site, HttpRequest& request) {
  const Result result = analyse_request(site, analysis_in(request), request);
  return json_response(
      [&](JsonWriter& json) { write_page_result(result, request.text("by"), json); });
}

}  // namespace opscope::server
