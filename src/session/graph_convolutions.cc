#include "session/graph_convolutions.h"

#include "base/error.h"
#include "base/io/file.h"
#include "base/text/unicode.h"
#include "import/graphs/graph_files.h"
#include "session/layout_query.h"

namespace opscope {
namespace {

GraphFile choose_graph_to_tune(const std::string& path, std::vector<Warning>& warnings) {
  const std::vector<GraphFile> files = find_graphs(survey_path(expand_home(path)));
  if (files.empty()) {
    throw Error(
        "{} holds no graph.\ntune reads a GraphDef, a MetaGraphDef, a SavedModel or the graph in "
        "an event file. Without one, describe a convolution with --size, --channels, --filters and "
        "--kernel.",
        printable(path));
  }
  std::ranges::move(warn_of_other_graphs(files), std::back_inserter(warnings));
  return files.front();
}

}  // namespace

std::vector<tune::Layer> read_convolutions(const std::string& path, const Options& given,
                                           std::vector<Warning>& warnings) {
  const bool has_batch = given.contains("batch");
  const tune::Sizes batches = tune::parse_sweep("batch", has_batch ? given.at("batch") : "1");
  const auto precision =
      tune::named<tune::Precision>(tune::kPrecisionNames, value_of(given, "dtype"));
  Options without_batch = given;
  without_batch.erase("batch");
  const GraphFile file = choose_graph_to_tune(path, warnings);
  auto [opened, sizes] = open_graph_as_given(file, without_batch, warnings);

  std::vector<tune::Layer> layers;
  for (const std::int64_t batch : batches) {
    sizes.batch = batch;
    const graph::TensorTypes types(opened, sizes);
    add_layers_of_graph(opened, types, precision, layers, warnings);
    if (types.used_batch() && !has_batch) {
      warnings.push_back(
          {"batch-assumed",
           "the graph leaves its batch size open, and this is for 1. --batch sets it."});
    }
    if (types.used_batch()) continue;
    if (has_batch) {
      warnings.push_back({"option-ignored",
                          "the graph leaves no batch size open, so --batch has no effect. --inputs "
                          "replaces an input's shape."});
    }
    break;
  }
  if (!layers.empty()) return layers;
  std::string reasons;
  for (const Warning& warning : warnings) {
    if (warning.id == "convolutions-left-out") reasons += "\nIt " + printable(warning.message);
  }
  throw Error("the graph in {} has no convolution{}.{}", printable(file.source.path),
              reasons.empty() ? "" : " that tune can time", reasons);
}

}  // namespace opscope
