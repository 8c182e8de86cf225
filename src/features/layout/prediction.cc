#include "features/layout/prediction.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "features/layout/planned_transposes.h"
#include "graph/fold.h"

namespace opscope {
namespace {

using graph::GraphNode;
using graph::NodeId;
using graph::Port;

// These share their input's memory, or have none.
bool moves_no_data(std::string_view type) {
  return equals_any(type, {"Const", "Identity", "IdentityN", "Reshape", "Squeeze", "ExpandDims",
                           "NoOp", "Shape", "ShapeN", "Size", "Rank", "StopGradient", "Switch",
                           "Merge", "Enter", "Exit", "NextIteration", "Transpose"}) ||
         starts_with_any(type,
                         {"_Arg", "_Retval", "Placeholder", "Var", "ReadVariable", "Iterator"});
}

double traffic_of_ops(const graph::Graph& graph, const graph::TensorTypes& types) {
  double bytes = 0;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    if (!graph::runs_on_gpu(node) || moves_no_data(node.type)) continue;
    for (const Port input : node.inputs)
      bytes += static_cast<double>(types[input].bytes().value_or(0));
    bytes += static_cast<double>(types[{id, 0}].bytes().value_or(0));
  }
  return bytes;
}

// A reshape that does nothing is gone before the optimizer runs, and the transposes that it would
// cause with it. Where others would take their place, the plan stands as an upper bound.
void excuse_idle_reshapes(graph::Graph graph, const graph::TensorTypes& types,
                          LayoutPrediction& prediction) {
  if (prediction.failure || !fold_idle_reshapes(graph)) return;
  const graph::LayoutPlan plan =
      plan_layout(graph, graph::TensorTypes(graph, {.as_grappler = true}), prediction.gpu);
  const auto paid_in = [](const std::vector<TransposeRow>& rows) {
    std::set<std::string> names;
    for (const TransposeRow& row : rows) {
      if (row.free_because.empty()) names.insert(row.op);
    }
    return names;
  };
  const auto kept = paid_in(planned_transposes(graph, types, plan, prediction.gpu));
  if (plan.failure || !std::ranges::includes(paid_in(prediction.transposes), kept)) return;
  for (TransposeRow& row : prediction.transposes) {
    if (!row.free_because.empty() || kept.contains(row.op)) continue;
    row.free_because = "folded";
    row.total = WideDuration();
  }
}

void describe_convolutions(const graph::Graph& graph, const graph::TensorTypes& types,
                           LayoutPrediction& prediction) {
  std::map<graph::DataType, int> by_type;
  std::int64_t channels_first = 0;
  std::int64_t elsewhere = 0;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    if (!graph::is_convolution(node.type) || contains(node.type, "Backprop")) continue;
    if (!graph::runs_on_gpu(node)) {
      ++elsewhere;
      continue;
    }
    ++prediction.convolutions;
    channels_first += node.has_channels_first() ? 1 : 0;
    const graph::DataType type = graph::data_type_of(graph, types, id);
    if (++by_type[type] > by_type[prediction.dtype]) prediction.dtype = type;
  }
  prediction.has_channels_first = 2 * channels_first > prediction.convolutions;
  if (elsewhere == 0) return;
  prediction.warnings.push_back(
      {"not-on-gpu",
       fmt::format("{} pinned to another device or compiled by XLA, where the layout optimizer "
                   "does not apply.",
                   count_of(elsewhere, "convolution") + (elsewhere == 1 ? " is" : " are")),
       elsewhere});
}

// An op whose rank is unknown ends a region. If that is only for want of a rule here, say so.
void warn_of_lost_ranks(const graph::Graph& graph, const graph::TensorTypes& types,
                        LayoutPrediction& prediction) {
  std::set<std::string> lost;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const GraphNode& node = graph.nodes[id];
    for (const Port input : node.inputs) {
      const GraphNode& source = graph.nodes[input.node];
      if (types[input].rank() < 0 && is_agnostic(graph::family_of(node.type)) &&
          !source.inputs.empty() && types[source.inputs.front()].rank() >= 4 && input.node < id &&
          (input.index == 0 || types.outputs(input.node).empty())) {
        lost.insert(source.type);
      }
    }
  }
  if (lost.empty()) return;
  prediction.warnings.push_back({"unknown-rank",
                                 fmt::format("the rank of an output of {} cannot be inferred, so "
                                             "regions may reach further than shown. Save "
                                             "the graph with as_graph_def(add_shapes=True).",
                                             join({lost.begin(), lost.end()}, ", ")),
                                 std::ssize(lost)});
}

void warn_of_sizes(const graph::Graph& graph, LayoutPrediction& prediction) {
  const auto unknown = std::ranges::count_if(prediction.transposes,
                                             [](const TransposeRow& row) { return !row.total; });
  if (unknown == 0) return;
  const auto input = std::ranges::find_if(graph.nodes, graph::is_graph_input);
  prediction.warnings.push_back({"unknown-size",
                                 fmt::format("the size of {} is not fixed by the graph. Give its "
                                             "inputs' shapes, as in --inputs {}=32x224x224x3, or "
                                             "save it with as_graph_def(add_shapes=True).",
                                             count_of(unknown, "transpose"),
                                             input == graph.nodes.end() ? "NAME" : input->name),
                                 unknown});
}

std::string describe_target_gpu(const graph::TargetGpu& gpu) {
  return fmt::format("compute capability {} ({})", gpu.capability_text(), gpu.name);
}

std::string prediction_overview(const LayoutPrediction& prediction) {
  if (prediction.convolutions == 0 && prediction.transposes.empty()) {
    return "This graph has no convolution on a GPU, and no transpose.";
  }
  const std::string_view target = name_of(prediction.target);
  const auto added = std::ranges::count(prediction.transposes, "optimizer", &TransposeRow::source);
  const auto paid = TransposeCost::of(prediction.transposes);
  std::string text = fmt::format("The layout optimizer converts {} to {} and adds {}.",
                                 count_of(std::ssize(prediction.regions.regions), "region"), target,
                                 count_of(added, "transpose"));
  if (prediction.failure) {
    text =
        fmt::format("The layout optimizer tries to convert this graph to {}, and fails.", target);
  } else if (prediction.regions.regions.empty()) {
    text = fmt::format("The layout optimizer aims for {}, and has nothing to convert.", target);
  }
  const auto all = std::ssize(prediction.transposes);
  if (all > added) {
    text += fmt::format(" The model's own ops run {}.", count_of(all - added, "transpose"));
  }
  if (all > paid.count) {
    text += fmt::format(" {} of the {} {} nothing.", format_count(all - paid.count),
                        format_count(all), all - paid.count == 1 ? "costs" : "cost");
  }
  if (paid.bytes > 0) {
    text += fmt::format(" Transposing {} takes about {} a run on a {}.", format_bytes(paid.bytes),
                        format_duration(paid.time), prediction.gpu.name);
  }
  return text;
}

}  // namespace

LayoutPrediction predict_layout(const graph::Graph& graph, const graph::TargetGpu& gpu,
                                const graph::InputSizes& sizes) {
  // The optimizer knows less of shapes than the graph and the user say.
  const graph::LayoutPlan plan = plan_layout(
      graph, graph::TensorTypes(graph, {.as_grappler = true, .is_folded = sizes.is_folded}), gpu);
  const graph::TensorTypes types(graph, {sizes.batch.value_or(1), sizes.shapes});
  LayoutPrediction prediction{.gpu = gpu,
                              .nodes = std::ssize(graph.nodes),
                              .target = plan.target,
                              .transposes = planned_transposes(graph, types, plan, gpu),
                              .regions = map_regions(plan.flow),
                              .traffic_bytes = traffic_of_ops(graph, types)};
  if (plan.failure) {
    const GraphNode& node = graph.nodes[plan.failure->node];
    prediction.failure = {node.name, node.type, plan.failure->message};
  }
  if (sizes.is_folded) excuse_idle_reshapes(graph, types, prediction);
  const auto traffic_of = [](const TransposeRow& row) {
    return row.free_because.empty() ? 2 * static_cast<double>(row.bytes.value_or(0)) : 0;
  };
  for (const TransposeRow& row : prediction.transposes) prediction.traffic_bytes += traffic_of(row);
  for (TransposeRow& row : prediction.transposes) {
    if (row.total && prediction.traffic_bytes > 0)
      row.share = traffic_of(row) / prediction.traffic_bytes;
  }
  describe_convolutions(graph, types, prediction);
  warn_of_lost_ranks(graph, types, prediction);
  warn_of_sizes(graph, prediction);
  if (std::ranges::any_of(graph.nodes, [](const GraphNode& node) {
        return node.name.ends_with("-LayoutOptimizer");
      })) {
    prediction.warnings.push_back({"already-optimized",
                                   "the layout optimizer has run on this graph already. For its "
                                   "regions and breaks, give the graph as the model saves it."});
  }
  if (types.used_batch() && !sizes.batch && !prediction.transposes.empty()) {
    prediction.warnings.push_back({"batch-assumed",
                                   "the graph leaves its batch size open, so sizes and times are "
                                   "for a batch of 1. --batch N sets it."});
  }
  return prediction;
}

Paragraph prediction_heading(const LayoutPrediction& prediction, const std::string& origin) {
  std::vector<std::string> heading{origin, count_of(prediction.nodes, "node")};
  if (prediction.convolutions > 0) {
    heading.push_back(count_of(prediction.convolutions,
                               fmt::format("{} convolution", name_of(prediction.dtype))));
  }
  heading.push_back(describe_target_gpu(prediction.gpu));
  return {printable(join(heading, " · ")), Paragraph::Style::kQuiet};
}

Result present_prediction(const LayoutPrediction& prediction, const std::string& origin) {
  Result result{
      .warnings = prediction.warnings,
      .layout = {prediction_heading(prediction, origin), Paragraph{prediction_overview(prediction)},
                 FindingList{prediction.convolutions > 0 ? "Nothing here needs a change of layout."
                                                         : ""}}};
  add_layout_tables(
      {.predicted = true,
       .gpu = describe_target_gpu(prediction.gpu),
       .target = std::string(name_of(prediction.target)),
       .fastest = std::string(prediction.convolutions > 0 ? name_of(prediction.fastest()) : ""),
       .failure = prediction.failure ? prediction.failure->message : ""},
      prediction.transposes, prediction.regions, result);
  return result;
}

}  // namespace opscope
