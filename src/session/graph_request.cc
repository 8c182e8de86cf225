#include "session/graph_request.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "graph/assemble.h"
#include "graph/fold.h"

namespace opscope {
namespace {

// The commonest in clouds and notebooks.
constexpr std::string_view kAssumedGpu = "T4";

struct GpuValue : TextValue {
  static constexpr const char* kPython = "str | float";
};

struct InputShapesValue {
  using Shapes = decltype(graph::InputSizes::shapes);

  static constexpr const char* kPython = "str | Mapping[str, Sequence[int]]";
  static std::optional<Shapes> parse(std::string_view text) {
    Shapes shapes;
    for (const std::string& input : items_in(text)) {
      if (!contains(input, "=")) return std::nullopt;
      graph::Numbers shape;
      for (const std::string_view size : split(after_last(input, "="), "x")) {
        shape.push_back(CountValue().parse(size).value_or(0));
        if (shape.back() == 0) return std::nullopt;
      }
      shapes[std::string(before_first(before_first(input, "="), ":"))] = shape;
    }
    return shapes;
  }
  static std::string expected() { return "NAME=32x224x224x3, with commas between inputs"; }
};

constexpr Option kGpu{"gpu", "GPU", "Predict for this model or compute capability: T4, A100, 7.5",
                      GpuValue{}};
constexpr Option kBatch{
    "batch", "N", "The batch size, where the graph leaves it open; by default 1", CountValue{}};
constexpr Option kInputs{"inputs", "NAME=SHAPE,...",
                         "The shapes of inputs, such as image=32x224x224x3", InputShapesValue{}};
constexpr Option kSignature{"signature", "NAME",
                            "Which signature of a SavedModel; by default serving_default",
                            TextValue{}};
constexpr Option kFetch{"fetch", "NODE,...",
                        "Only what these nodes need; by default the whole graph", ListValue{}};
constexpr Option kFold{
    "fold", "",
    "First drop the gradients of broadcasts that do nothing, as TensorFlow does; by default yes",
    YesNoValue{}};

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
std::vector<std::string> outputs_of_signature(const graph::StoredGraph& stored, std::string wanted,
                                              std::vector<Warning>& warnings) {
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

}  // namespace

const std::vector<OptionSpec>& layout_graph_options() {
  static const std::vector<OptionSpec> kOptions{kGpu, kBatch, kInputs, kSignature, kFetch, kFold};
  return kOptions;
}

std::string flags_given(const Options& given, const std::vector<OptionSpec>& specs) {
  std::vector<std::string> flags;
  for (const OptionSpec& spec : specs) {
    if (!value_of(given, spec.name).empty()) flags.push_back("--" + spec.name);
  }
  return join(flags, ", ");
}

std::vector<Warning> warn_of_other_graphs(const std::vector<GraphFile>& files) {
  if (files.size() == 1) return {};
  return {{"several-graphs",
           fmt::format("{} files hold a graph; this is {}. Name another to read that.",
                       files.size(), files.front().source.path)}};
}

std::string describe_graph_file(const GraphFile& file) {
  return fmt::format("{} · {}", printable(file.source.path), name_of(file.detection.format));
}

GraphRequest GraphRequest::of(const Options& given, std::vector<Warning>& warnings) {
  const Options options = checked_options(layout_graph_options(), given);
  const std::optional<std::string> gpu_name = kGpu.in(options);
  if (!gpu_name) {
    warnings.push_back(
        {"gpu-assumed",
         fmt::format("the answer depends on the GPU, and this is for a {}. --gpu sets it.",
                     kAssumedGpu)});
  }
  if (const std::string filters = flags_given(given, filter_specs()); !filters.empty()) {
    warnings.push_back({"filter-ignored", filters + " has no effect on a graph."});
  }
  return {graph::parse_gpu(gpu_name.value_or(std::string(kAssumedGpu))),
          {.batch = kBatch.in(options),
           .shapes = kInputs.in(options).value_or(InputShapesValue::Shapes()),
           .is_folded = kFold.in(options).value_or(true)},
          kSignature.in(options).value_or(""),
          kFetch.in(options).value_or(std::vector<std::string>())};
}

graph::Graph GraphRequest::graph_in(const graph::StoredGraph& stored,
                                    std::vector<Warning>& warnings) const {
  if (stored.nodes.empty()) throw Error("it has no nodes.");
  graph::Graph assembled = assemble(
      stored, fetches.empty() ? outputs_of_signature(stored, signature, warnings) : fetches);
  check_input_names(assembled, sizes);
  if (sizes.is_folded) fold_idle_broadcasts(assembled);
  return assembled;
}

LayoutPrediction GraphRequest::predict(const graph::StoredGraph& stored,
                                       std::vector<Warning>& warnings) const {
  return predict_layout(graph_in(stored, warnings), gpu, sizes);
}

}  // namespace opscope
