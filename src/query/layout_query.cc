#include "query/layout_query.h"

#include <fmt/core.h>

#include <algorithm>

#include "advice/predicted_layout.h"
#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "graph/assemble.h"
#include "graph/fold.h"
#include "query/analyse.h"
#include "query/registry.h"
#include "read/graphs/graph_files.h"
#include "read/runs/grouping.h"

namespace opscope {
namespace {

// The commonest in clouds and notebooks.
constexpr std::string_view kAssumedGpu = "T4";

std::string layout_option(const Options& given, std::string_view name) {
  const auto found = given.find(name);
  return found == given.end() ? "" : found->second;
}

// "--gpu, --batch"
std::string flags_given(const Options& given, const std::vector<OptionSpec>& specs) {
  std::vector<std::string> flags;
  for (const OptionSpec& spec : specs) {
    if (!layout_option(given, spec.name).empty()) flags.push_back("--" + spec.name);
  }
  return join(flags, ", ");
}

std::vector<std::string> items_in_list(std::string_view list) {
  std::vector<std::string> items;
  for (const std::string_view item : split(list, ",")) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

std::int64_t parse_input_size(std::string_view text, const Error& fault) {
  const auto size = parse_number<std::int32_t>(text);
  if (!size || *size < 1) throw Error(fault);
  return *size;
}

graph::InputSizes parse_input_sizes(const Options& given) {
  const std::string fold = layout_option(given, "fold");
  if (!equals_any(fold, {"", "yes", "no"}))
    throw Error("--fold takes yes or no, not \"{}\".", fold);
  graph::InputSizes sizes{.is_folded = fold != "no"};
  if (const std::string batch = layout_option(given, "batch"); !batch.empty()) {
    sizes.batch = parse_input_size(
        batch, Error("--batch takes a whole number from 1 up, not \"{}\".", batch));
  }
  for (const std::string& input : items_in_list(layout_option(given, "inputs"))) {
    const Error fault("--inputs takes NAME=32x224x224x3, with commas between inputs; not \"{}\".",
                      input);
    if (!contains(input, "=")) throw Error(fault);
    graph::Numbers& shape = sizes.shapes[std::string(before_first(before_first(input, "="), ":"))];
    shape.clear();
    for (const std::string_view size : split(after_last(input, "="), "x"))
      shape.push_back(parse_input_size(size, fault));
  }
  return sizes;
}

void check_input_names(const graph::Graph& graph, const graph::InputSizes& sizes) {
  constexpr size_t kMostInputsNamed = 10;
  for (const auto& [name, shape] : sizes.shapes) {
    if (std::ranges::count(graph.nodes, name, &graph::GraphNode::name) > 0) continue;
    std::vector<std::string> inputs;
    for (const graph::GraphNode& node : graph.nodes) {
      if (is_graph_input(node) && inputs.size() < kMostInputsNamed) inputs.push_back(node.name);
    }
    throw Error("--inputs names \"{}\", which is not in it. Among its inputs: {}.", name,
                join(inputs, ", "));
  }
}

// None means the whole graph, as for one that trains.
std::vector<std::string> choose_fetches(const graph::StoredGraph& stored, const Options& given,
                                        std::vector<Warning>& warnings) {
  std::string wanted = layout_option(given, "signature");
  if (const std::string fetch = layout_option(given, "fetch"); !fetch.empty())
    return items_in_list(fetch);
  std::vector<std::string> names;
  names.reserve(stored.signatures.size());
  for (const auto& [name, outputs] : stored.signatures) names.push_back(name);
  if (wanted.empty()) {
    if (names.empty()) return {};
    wanted = stored.signatures.contains("serving_default") ? "serving_default" : names.front();
    const auto differs = [&](const std::string& name) { return name != wanted && name != "serve"; };
    if (std::ranges::any_of(names, differs)) {
      warnings.push_back({"several-signatures",
                          fmt::format("this is the signature {}; --signature picks another of {}.",
                                      wanted, join(names, ", "))});
    }
  }
  if (!stored.signatures.contains(wanted)) {
    throw Error("it has no signature \"{}\"; it has {}.", wanted,
                names.empty() ? "none" : join(names, ", "));
  }
  return stored.signatures.at(wanted);
}

graph::Graph open_graph(const GraphFile& file, const Options& given, const graph::InputSizes& sizes,
                        std::vector<Warning>& warnings) {
  const graph::StoredGraph stored = read_graph(file, warnings);
  try {
    if (stored.nodes.empty()) throw Error("it has no nodes.");
    if (file.detection.format == GraphFormat::kSavedModel && stored.signatures.empty() &&
        !stored.functions.empty() && !given.contains("fetch")) {
      throw Error(
          "it has no signature, so nothing says what runs. Save it with model.export(), or with "
          "tf.saved_model.save(model, path, signatures=...).");
    }
    graph::Graph assembled = assemble(stored, choose_fetches(stored, given, warnings));
    check_input_names(assembled, sizes);
    if (sizes.is_folded) fold_idle_broadcasts(assembled);
    return assembled;
  } catch (const Error& error) {
    throw Error("cannot use the graph in {}: {}", printable(file.source.path), error.what());
  }
}

Result answer_for_graph(const GraphFile& file, const Options& given,
                        std::vector<Warning> warnings) {
  const std::string gpu_name = layout_option(given, "gpu");
  const graph::TargetGpu gpu = graph::parse_gpu(gpu_name.empty() ? kAssumedGpu : gpu_name);
  const graph::InputSizes sizes = parse_input_sizes(given);
  if (gpu_name.empty()) {
    warnings.push_back(
        {"gpu-assumed",
         fmt::format("the answer depends on the GPU, and this is for a {}. --gpu sets it.",
                     kAssumedGpu)});
  }
  if (const std::string filters = flags_given(given, filter_specs()); !filters.empty()) {
    warnings.push_back({"filter-ignored", filters + " has no effect on a graph."});
  }
  const LayoutPrediction prediction =
      predict_layout(open_graph(file, given, sizes, warnings), gpu, sizes);
  Result result = present_prediction(prediction, fmt::format("{} · {}", printable(file.source.path),
                                                             name_of(file.detection.format)));
  result.findings = advise_on_prediction(prediction);
  result.warnings.insert(result.warnings.begin(), warnings.begin(), warnings.end());
  return result;
}

std::vector<Warning> warn_of_others(const std::vector<GraphFile>& files) {
  if (files.size() == 1) return {};
  return {{"several-graphs",
           fmt::format("{} files hold a graph; this is {}. Name another to read that.",
                       files.size(), files.front().source.path)}};
}

// A pipe can be read only once, so its survey has to serve.
ChosenRun run_in_survey(const std::string& path, const Survey& survey, const std::string& name) {
  const auto is_held = [](const Candidate& file) { return file.source.held.has_value(); };
  if (std::ranges::any_of(survey.profiles, is_held))
    return choose_run({group_runs(survey), survey.warnings}, path, name);
  const char* const also =
      "layout also reads a GraphDef, a MetaGraphDef, a SavedModel or the graph in an event file.";
  if (survey.profiles.empty() && survey.is_single_file && is_held(survey.others.front())) {
    throw Error("{} {}.\n{}", survey.path, survey.others.front().detection.reason, also);
  }
  try {
    return choose_run(path, name);
  } catch (const Error& error) {
    if (!survey.profiles.empty()) throw;
    throw Error("{}\n{}", error.what(), also);
  }
}

}  // namespace

std::pair<graph::Graph, graph::InputSizes> open_graph_as_given(const GraphFile& file,
                                                               const Options& given,
                                                               std::vector<Warning>& warnings) {
  const graph::InputSizes sizes = parse_input_sizes(given);
  return {open_graph(file, given, sizes, warnings), sizes};
}

const std::vector<OptionSpec>& layout_graph_options() {
  static const std::vector<OptionSpec> kOptions{
      {"gpu", "GPU", "Predict for this model or compute capability: T4, A100, 7.5"},
      {"batch", "N", "The batch size, where the graph leaves it open; by default 1"},
      {"inputs", "NAME=SHAPE,...", "The shapes of inputs, such as image=32x224x224x3"},
      {"signature", "NAME", "Which signature of a SavedModel; by default serving_default"},
      {"fetch", "NODE,...", "Only what these nodes need; by default the whole graph"},
      {"fold",
       "",
       "First drop the gradients of broadcasts that do nothing, as TensorFlow does; by default yes",
       {"yes", "no"}},
  };
  return kOptions;
}

bool asks_about_graph(const Options& given) {
  return !flags_given(given, layout_graph_options()).empty();
}

Result answer_layout_of_graph(const GraphFile& file, const Options& given) {
  return answer_for_graph(file, given, {});
}

Result answer_layout(const std::string& path, const Options& given, Progress* progress) {
  const Survey survey = survey_path(expand_home(path));
  const std::string graph_flags = flags_given(given, layout_graph_options());
  const std::vector<GraphFile> graphs = find_graphs(survey);
  if (!graphs.empty() && (survey.profiles.empty() || !graph_flags.empty()))
    return answer_for_graph(graphs.front(), given, warn_of_others(graphs));

  const Analysis& analysis = *find_analysis("layout");
  Result result = analyse(analysis, make_request(analysis, given),
                          run_in_survey(path, survey, layout_option(given, "run")), progress);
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
