// Graphs: decoding, inlining, shape inference, the layout prediction, the rewrite and tune's
// layers.

#include "base/io/decode.h"
#include "features/layout/findings/predicted.h"
#include "features/layout/rewrite_report.h"
#include "fuzz/target.h"
#include "import/graphs/graph_messages.h"
#include "import/graphs/graph_writer.h"
#include "session/graph_request.h"
#include "tune/workload.h"

namespace opscope::fuzz {
namespace {

void predict_and_tune(const graph::StoredGraph& stored, const GraphRequest& request,
                      Choices& choices) {
  std::vector<Warning> warnings;
  const graph::Graph graph = request.graph_in(stored, warnings);
  const LayoutPrediction prediction = predict_layout(graph, request.gpu, request.sizes);
  Result result = present_prediction(prediction, "graph");
  result.findings = advise_on_prediction(prediction);
  if (choices.one_in(4)) render(result, choices);

  if (!choices.one_in(4)) return;
  std::vector<tune::Layer> layers;
  tune::add_layers_of_graph(graph, graph::TensorTypes(graph, request.sizes), std::nullopt, layers,
                            warnings);
  for (const tune::Layer& layer : layers) {
    require(layer.convolution.fault().empty(), "tune is given only what can run");
    tune::shape_text(layer);
  }
}

void rewrite_graph_def(std::string_view message, const GraphRequest& request, Choices& choices) {
  std::vector<Warning> warnings;
  const graph::StoredGraph stored = decode_graph_def(message);
  const LayoutPrediction before = request.predict(stored, warnings);
  const auto plan = graph::RewritePlan::of(stored, {}, request.gpu, {.batch = 1});
  const graph::Rewrite rewrite =
      rewrite_with(plan, cheapest_setting(plan.choice.switches, plan.choice.penalties));
  const std::string content = encode_edited_graph(message, rewrite.edit);
  LayoutPrediction after;
  require(attempt([&] { after = request.predict(decode_graph_def(content), warnings); }),
          "a rewritten graph opens");
  const Result result = present_rewrite({"graph", "new", plan, rewrite, before, after});
  if (choices.one_in(4)) render(result, choices);
  if (choices.one_in(16)) print_graph_def(content);
}

void fuzz_graph(std::string_view input, Choices& choices) {
  if (is_encoded(input)) return;
  const GraphFile file{source_of(input), detect_graph(input).value_or(GraphDetection())};
  std::vector<Warning> warnings;
  graph::StoredGraph stored;
  if (!attempt([&] { stored = read_graph(file, warnings); })) return;
  // One wants channels first, and the other can want them last.
  for (const std::string gpu : {"P100", "A100"}) {
    const GraphRequest request = GraphRequest::of({{"gpu", gpu}, {"batch", "8"}}, warnings);
    if (choices.one_in(2)) attempt([&] { predict_and_tune(stored, request, choices); });
    if (file.detection.format == GraphFormat::kGraphDef && choices.one_in(4)) {
      attempt([&] { rewrite_graph_def(read_whole_graph_def(file).view(), request, choices); });
    }
  }
}

}  // namespace

std::span<const Target> graph_targets() {
  static constexpr Target kTargets[] = {{"graph", fuzz_graph}};
  return kTargets;
}

}  // namespace opscope::fuzz
