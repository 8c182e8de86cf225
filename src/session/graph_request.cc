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

std::int64_t parse_input_size(std::string_view text, const Error& fault) {
  const auto size = parse_number<std::int32_t>(text);
  if (!size || *size < 1) throw Error(fault);
  return *size;
}

graph::InputSizes parse_input_sizes(const Options& given) {
  const std::string fold = value_of(given, "fold");
  if (!equals_any(fold, {"", "yes", "no"}))
    throw Error("--fold takes yes or no, not \"{}\".", fold);
  graph::InputSizes sizes{.is_folded = fold != "no"};
  if (const std::string batch = value_of(given, "batch"); !batch.empty()) {
    sizes.batch = parse_input_size(
        batch, Error("--batch takes a whole number from 1 up, not \"{}\".", batch));
  }
  for (const std::string& input : items_in(value_of(given, "inputs"))) {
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
  const std::string gpu_name = value_of(given, "gpu");
  if (gpu_name.empty()) {
    warnings.push_back(
        {"gpu-assumed",
         fmt::format("the answer depends on the GPU, and this is for a {}. --gpu sets it.",
                     kAssumedGpu)});
  }
  if (const std::string filters = flags_given(given, filter_specs()); !filters.empty()) {
    warnings.push_back({"filter-ignored", filters + " has no effect on a graph."});
  }
  return {graph::parse_gpu(gpu_name.empty() ? kAssumedGpu : gpu_name), parse_input_sizes(given),
          value_of(given, "signature"), items_in(value_of(given, "fetch"))};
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
