#pragma once

#include <optional>
#include <string>
#include <vector>

#include "features/layout/layout_tables.h"
#include "graph/gpus.h"
#include "graph/layout_pass.h"
#include "graph/shapes.h"

namespace opscope {

// What a graph's transposes will be on a GPU, worked out from the graph alone.
struct LayoutPrediction {
  graph::TargetGpu gpu;
  std::int64_t nodes = 0;
  std::int64_t convolutions = 0;                      // On the GPU, without their gradients.
  graph::DataType dtype = graph::DataType::kUnknown;  // That of most of them.
  graph::Layout target = graph::Layout::kChannelsFirst;
  bool has_channels_first = false;  // As the model is written.

  std::vector<TransposeRow> transposes;
  graph::RegionMap regions;
  double traffic_bytes = 0;  // What all its GPU ops read and write, the transposes too.

  struct Failure {
    std::string op;
    std::string type;
    std::string message;
  };
  std::optional<Failure> failure;
  std::vector<Warning> warnings;

  graph::Layout fastest() const {
    return gpu.has_tensor_cores_for(dtype) ? graph::Layout::kChannelsLast
                                           : graph::Layout::kChannelsFirst;
  }
};

// With no batch size given, an open one counts as 1.
LayoutPrediction predict_layout(const graph::Graph& graph, const graph::TargetGpu& gpu,
                                const graph::InputSizes& sizes);

// `origin` says where the graph came from: "model.pb · GraphDef".
Paragraph prediction_heading(const LayoutPrediction& prediction, const std::string& origin);
Result present_prediction(const LayoutPrediction& prediction, const std::string& origin);

}  // namespace opscope
