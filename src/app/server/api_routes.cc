#include "app/server/api_routes.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/server/page_json.h"
#include "app/server/site.h"
#include "base/text/text.h"
#include "result/render.h"
#include "session/layout_query.h"
#include "session/registry.h"

namespace opscope::server {
namespace {

Result runs_result(const std::vector<Run>& runs, const std::vector<ServedGraph>& graphs) {
  Result result{.tables = {runs_table(runs), graphs_table(graphs)}};
  for (const Table& table : result.tables) result.layout.emplace_back(whole_view(table.schema));
  return result;
}

// With no name, a profile comes first unless an option is for graphs, as on the command line.
const ServedGraph* graph_asked_for(const Listing& listing, const HttpRequest& request) {
  const std::string name = request.text("run");
  const bool has_options = asks_about_graph(request.query);
  const ServedGraph* graph = listing.graph_named(name);
  if (name.empty() && !listing.graphs.empty() && (has_options || listing.found.runs.empty())) {
    graph = &listing.graphs.front();
  }
  if (graph == nullptr && has_options) {
    throw HttpError(Status::kNotFound, "no-such-graph",
                    name.empty() ? "These options are for a graph, and there is none here."
                                 : fmt::format("No graph is called \"{}\".", name));
  }
  return graph;
}

Result predict_for_request(const ServedGraph& graph, const HttpRequest& request) {
  if (!equals_any(request.text("version"), {"", version_of(graph)})) {
    throw HttpError(Status::kConflict, "run-changed", "This graph's file has changed.");
  }
  try {
    return answer_layout_of_graph(graph.file, request.query);
  } catch (const UnreadableGraph& error) {
    throw HttpError(Status::kUnprocessable, "unreadable", error.what());
  }
}

}  // namespace

void refuse_unknown(const HttpRequest& request, const std::vector<std::string>& known) {
  for (const auto& [name, value] : request.query) {
    if (name == "token" || std::ranges::count(known, name) > 0) continue;
    throw Error("There is no parameter \"{}\" here. There are: {}.", name, join(known, ", "));
  }
}

HttpResponse rendered(Result result, const HttpRequest& request) {
  if (request.query.contains("table")) result.keep_only(request.text("table"));
  std::optional<size_t> top;
  if (request.query.contains("top")) top = request.integer("top", 1, INT32_MAX);
  const std::string format = request.text("format").empty() ? "json" : request.text("format");
  StringOutput output;
  write_result(std::move(result), format, {.top = top}, output);
  if (format == "json") return {.body = output.text()};
  return {.type = fmt::format("text/{}; charset=utf-8", format == "text" ? "plain" : format),
          .body = output.text()};
}

std::vector<std::string> with_usual_parameters(std::vector<std::string> own,
                                               const std::vector<OptionSpec>& options) {
  own.insert(own.end(), {"format", "table", "top"});
  for (const OptionSpec& spec : filter_specs()) own.push_back(spec.name);
  for (const OptionSpec& spec : options) own.push_back(spec.name);
  return own;
}

const Analysis& analysis_in(const HttpRequest& request) {
  const std::string_view name = after_last(request.path, "/");
  if (const Analysis* analysis = find_analysis(name)) return *analysis;
  std::vector<std::string> names;
  for (const Analysis& analysis : analyses()) names.push_back(analysis.name);
  throw HttpError(
      Status::kNotFound, "no-such-analysis",
      fmt::format("There is no analysis \"{}\". There are: {}.", name, join(names, ", ")));
}

Result analyse_request(Site& site, const Analysis& analysis, const HttpRequest& request) {
  const Request asked = make_request(analysis, request.query);
  if (analysis.name == "layout") {
    const std::shared_ptr<const Listing> listing = site.catalog().listing();
    if (const ServedGraph* graph = graph_asked_for(*listing, request)) {
      return predict_for_request(*graph, request);
    }
  }
  return site.open(request)->loaded().analyse(analysis, asked);
}

HttpResponse answer_runs(Site& site, HttpRequest& request) {
  refuse_unknown(request, {"format", "table", "top"});
  const std::shared_ptr<const Listing> listing = site.catalog().listing();
  Result result = runs_result(listing->found.runs, listing->graphs);
  result.warnings = listing->found.warnings;
  for (const std::string& path : listing->unfinished) {
    result.warnings.push_back({"being-written", path + " is still being written."});
  }
  for (const std::string& reason : listing->passed_over) {
    result.warnings.push_back({"no-profile", reason});
  }
  return rendered(std::move(result), request);
}

HttpResponse answer_analyses(Site& /*site*/, HttpRequest& /*request*/) {
  return json_response(write_analyses);
}

HttpResponse answer_analysis(Site& site, HttpRequest& request) {
  const Analysis& analysis = analysis_in(request);
  std::vector<OptionSpec> options = analysis.options;
  if (analysis.name == "layout")
    std::ranges::copy(layout_graph_options(), std::back_inserter(options));
  refuse_unknown(request, with_usual_parameters({"run", "version"}, options));
  return rendered(analyse_request(site, analysis, request), request);
}

HttpResponse answer_upload(Site& site, HttpRequest& request) {
  refuse_unknown(request, {"name", "batch"});
  const std::vector<std::string> names =
      site.catalog().upload(request.text("name"), std::move(request.body), request.text("batch"));
  Listing added = *site.catalog().listing();
  const auto is_older = [&](const auto& each) { return std::ranges::count(names, each.name) == 0; };
  std::erase_if(added.found.runs, is_older);
  std::erase_if(added.graphs, is_older);
  HttpResponse response = rendered(runs_result(added.found.runs, added.graphs), request);
  response.status = Status::kCreated;
  return response;
}

}  // namespace opscope::server
