#include "session/layout_query.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text/unicode.h"
#include "features/layout/findings/predicted.h"
#include "session/analyse.h"
#include "session/registry.h"

namespace opscope {
namespace {

graph::Graph open_graph(const GraphFile& file, const GraphRequest& request,
                        std::vector<Warning>& warnings) {
  const graph::StoredGraph stored = read_graph(file, warnings);
  try {
    if (file.detection.format == GraphFormat::kSavedModel && stored.signatures.empty() &&
        !stored.functions.empty() && request.fetches.empty()) {
      throw Error(
          "it has no signature, so nothing says what runs. Save it with model.export(), or with "
          "tf.saved_model.save(model, path, signatures=...).");
    }
    return request.graph_in(stored, warnings);
  } catch (const Error& error) {
    throw Error("cannot use the graph in {}: {}", printable(file.source.path), error.what());
  }
}

Result answer_for_graph(const GraphFile& file, const Options& given,
                        std::vector<Warning> warnings) {
  const GraphRequest request = GraphRequest::of(given, warnings);
  const LayoutPrediction prediction =
      predict_layout(open_graph(file, request, warnings), request.gpu, request.sizes);
  Result result = present_prediction(prediction, describe_graph_file(file));
  result.findings = advise_on_prediction(prediction);
  if (!result.findings.empty()) {
    result.layout.emplace_back(Paragraph{
        "For a frozen graph, opscope layout --rewrite OUT removes what transposes it can, "
        "with no change to the model.",
        Paragraph::Style::kQuiet});
  }
  result.warnings.insert(result.warnings.begin(), warnings.begin(), warnings.end());
  return result;
}

// A pipe can be read only once, so its survey has to serve.
ChosenRun run_in_survey(const std::string& path, const Survey& survey, const std::string& name) {
  try {
    return choose_run(survey, path, name);
  } catch (const Error& error) {
    if (!survey.profiles.empty()) throw;
    throw Error(
        "{}\nlayout also reads a GraphDef, a MetaGraphDef, a SavedModel or the graph in an event "
        "file.",
        error.what());
  }
}

}  // namespace

std::pair<graph::Graph, graph::InputSizes> open_graph_as_given(const GraphFile& file,
                                                               const Options& given,
                                                               std::vector<Warning>& warnings) {
  // These are about the GPU and the filters, which have no part in it.
  std::vector<Warning> unwanted;
  const GraphRequest request = GraphRequest::of(given, unwanted);
  return {open_graph(file, request, warnings), request.sizes};
}

bool asks_about_graph(const Options& given) {
  return !flags_given(given, layout_graph_options()).empty();
}

Result answer_layout_of_graph(const GraphFile& file, const Options& given) {
  return answer_for_graph(file, given, {});
}

Result answer_layout(const std::string& path, const Options& given, const ChosenRun* held,
                     Progress* progress) {
  const Survey survey = survey_path(expand_home(path));
  const std::string graph_flags = flags_given(given, layout_graph_options());
  const std::vector<GraphFile> graphs = find_graphs(survey);
  if (!graphs.empty() && (survey.profiles.empty() || !graph_flags.empty()))
    return answer_for_graph(graphs.front(), given, warn_of_other_graphs(graphs));

  const Analysis& analysis = *find_analysis("layout");
  Result result = analyse(
      analysis, make_request(analysis, given),
      held != nullptr ? *held : run_in_survey(path, survey, value_of(given, "run")), progress);
  if (!graph_flags.empty()) {
    result.warnings.push_back(
        {"option-ignored", fmt::format("{} applies to a graph, and {} holds only a profile.",
                                       graph_flags, survey.path)});
  } else if (!graphs.empty()) {
    result.layout.emplace_back(
        Paragraph{fmt::format("{} holds a graph too. Add --gpu to predict from that.",
                              printable(graphs.front().source.path)),
                  Paragraph::Style::kQuiet});
  }
  return result;
}

}  // namespace opscope
