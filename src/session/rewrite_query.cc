#include "session/rewrite_query.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/output.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "features/layout/rewrite_report.h"
#include "graph/assemble.h"
#include "import/graphs/graph_messages.h"
#include "import/graphs/graph_writer.h"
#include "session/graph_request.h"

namespace opscope {
namespace {

// The usual side of an image. It decides only which tensors count as the larger.
constexpr std::int64_t kAssumedImageSize = 224;

constexpr std::string_view kHowToFreeze =
    "Freeze the model, which inlines its functions:\n"
    "  from tensorflow.python.framework.convert_to_constants import "
    "convert_variables_to_constants_v2\n"
    "  frozen = convert_variables_to_constants_v2(tf.saved_model.load(path).signatures[\"serving_"
    "default\"])\n"
    "  tf.io.write_graph(frozen.graph, \".\", \"frozen.pb\", as_text=False)";

GraphFile find_frozen_graph(const std::string& path, std::vector<Warning>& warnings) {
  const Survey survey = survey_path(path);
  std::vector<GraphFile> files = find_graphs(survey);
  if (files.empty()) {
    throw Error("--rewrite takes a frozen GraphDef, and {} holds no graph.",
                printable(survey.path));
  }
  const GraphFile first = files.front();
  std::erase_if(
      files, [](const GraphFile& file) { return file.detection.format != GraphFormat::kGraphDef; });
  if (files.empty()) {
    throw Error("--rewrite takes a frozen GraphDef, not the {} in {}. Nothing was written.\n{}",
                name_of(first.detection.format), printable(first.source.path), kHowToFreeze);
  }
  std::ranges::move(warn_of_other_graphs(files), std::back_inserter(warnings));
  return files.front();
}

void refuse_functions_alone(const graph::StoredGraph& stored) {
  const auto convolves = [](const std::vector<graph::StoredNode>& nodes) {
    return std::ranges::any_of(nodes, graph::is_convolution, &graph::StoredNode::type);
  };
  if (convolves(stored.nodes)) return;
  for (const auto& [name, function] : stored.functions) {
    if (convolves(function.nodes))
      throw Error("its convolutions are inside functions, such as {}.\n{}", name, kHowToFreeze);
  }
}

// Without sizes, the cut could not tell an early tensor from a late one.
void assume_image_sizes(const graph::Graph& graph, GraphRequest& request,
                        std::vector<Warning>& warnings) {
  std::vector<std::string> assumed;
  for (const graph::GraphNode& node : graph.nodes) {
    const std::vector<graph::Shape>& shapes = node.attribute("shape").shapes;
    if (node.type != "Placeholder" || shapes.empty() || !shapes.front() ||
        shapes.front()->size() < 3 || request.sizes.shapes.contains(node.name)) {
      continue;
    }
    graph::Numbers sizes = *shapes.front();
    std::replace(sizes.begin() + 1, sizes.end(), graph::kUnknownNumber, kAssumedImageSize);
    if (sizes == *shapes.front()) continue;
    request.sizes.shapes[node.name] = sizes;
    assumed.push_back(node.name);
  }
  if (assumed.empty()) return;
  warnings.push_back(
      {"size-assumed",
       fmt::format("the open sizes of {} count as {} in weighing transposes. The new "
                   "graph still takes any; --inputs gives the usual ones.",
                   join(assumed, ", "), kAssumedImageSize)});
}

struct RewrittenGraph {
  std::string content;
  Result result;
};

RewrittenGraph rewrite_graph(const GraphFile& file, const std::string& target, GraphRequest request,
                             std::vector<Warning>& warnings) {
  const Bytes original = read_whole_graph_def(file);
  const graph::StoredGraph stored = decode_graph_def(original.view());
  refuse_functions_alone(stored);
  assume_image_sizes(assemble_top_level(stored, request.fetches), request, warnings);
  LayoutPrediction before = request.predict(stored, warnings);
  const auto plan = graph::RewritePlan::of(stored, request.fetches, request.gpu,
                                           {request.sizes.batch.value_or(1), request.sizes.shapes});
  const graph::Rewrite rewrite =
      rewrite_with(plan, cheapest_setting(plan.choice.switches, plan.choice.penalties));
  std::string content = encode_edited_graph(original.view(), rewrite.edit);
  Result result =
      present_rewrite({describe_graph_file(file), printable(target), plan, rewrite,
                       std::move(before), request.predict(decode_graph_def(content), warnings)});
  if (target.ends_with(".pbtxt") || target.ends_with(".pbtxt.gz"))
    content = print_graph_def(content);
  return {std::move(content), std::move(result)};
}

}  // namespace

Result rewrite_layout(const std::string& path, const std::string& target, const Options& given) {
  if (target.empty() || target == "-") {
    throw Error("--rewrite takes the name of a file, as the report goes to standard output.");
  }
  std::vector<Warning> warnings;
  const GraphRequest request = GraphRequest::of(given, warnings);
  const GraphFile file = find_frozen_graph(path, warnings);
  RewrittenGraph rewritten;
  try {
    rewritten = rewrite_graph(file, target, request, warnings);
  } catch (const Error& error) {
    throw Error("cannot rewrite {}, and wrote nothing: {}", printable(file.source.path),
                error.what());
  }
  // A graph has no place for a mark, so only the very same one counts as an earlier output.
  const std::unique_ptr<Output> output =
      create_named_output(target, "--rewrite", rewritten.content, {file.source.path});
  output->write(rewritten.content);
  output->commit();
  Result& result = rewritten.result;
  result.warnings.insert(result.warnings.begin(), warnings.begin(), warnings.end());
  return std::move(result);
}

}  // namespace opscope
