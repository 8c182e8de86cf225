#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "graph/layout_pass.h"
#include "graph/rewrite/recaster.h"

// Ops that have a data_format.
namespace opscope::graph {
namespace {

// Kernels for the other layout exist only on a GPU, and only for floating-point numbers.
bool can_change_format(const Recaster& site) {
  return runs_on_gpu(site.node) && is_floating(site.node.data_type("T", DataType::kFloat)) &&
         equals_any(site.node.attribute("data_format").text,
                    {"", "NHWC", "NCHW", "NDHWC", "NCDHW"});
}

bool is_in_target(const Recaster& site) {
  return site.node.has_channels_first() == (site.target == Layout::kChannelsFirst);
}

// Only the CPU can pool across channels, and only with them last.
bool pools_channels(const Recaster& site, int rank) {
  const size_t channel = site.node.has_channels_first() ? 1 : rank - 1;
  const bool has_inputs = site.node.type.ends_with("V2") && site.node.type.starts_with("MaxPool");
  const Numbers window = has_inputs
                             ? site.in(site.node.inputs.size() - 2).values.value_or(Numbers())
                             : site.node.attribute("ksize").numbers;
  return channel < window.size() && window[channel] > 1;
}

void permute_windows(Recaster& site, const AxisOrder& order) {
  for (const std::string_view key : {"strides", "ksize", "dilations", "explicit_paddings"}) {
    const Numbers& numbers = site.node.attribute(key).numbers;
    const size_t width = key == "explicit_paddings" ? 2 : 1;
    if (numbers.empty()) continue;
    if (numbers.size() != width * order.size()) {
      throw Error("{} ({}) has {} numbers in its {}, where it takes {}.", site.node.name,
                  site.node.type, numbers.size(), key, width * order.size());
    }
    site.recast.attributes.emplace(key, pick_rows(numbers, order, width));
  }
}

bool change_format(Recaster& site, const Conversion& conversion) {
  if (conversion.obstacle != Obstacle::kUnknown || !can_change_format(site) || is_in_target(site) ||
      pools_channels(site, conversion.rank)) {
    return false;
  }
  const AxisOrder order = site.usual(conversion.rank);
  for (const std::uint32_t slot : conversion.transposed_inputs) {
    if (const int rank = site.in(slot).rank(); rank >= 0 && rank != conversion.rank) {
      throw Error("{} ({}) takes a tensor of rank {}, and is given one of rank {}.", site.node.name,
                  site.node.type, conversion.rank, rank);
    }
    site.take(slot, order);
  }
  for (const std::uint32_t port : conversion.transposed_outputs) site.give(port, order);
  for (const std::uint32_t slot : conversion.adjusted_inputs) {
    // This op may be given the height and width alone, which are the same in either layout.
    const bool may_be_spatial = site.node.type == "Conv2DBackpropInput";
    if (may_be_spatial && site.in(slot).dim(0) == 2) continue;
    if (may_be_spatial && site.in(slot).dim(0) != 4) return false;
    if (!site.pick_rows_of(slot, order)) return false;
  }
  permute_windows(site, order);
  const int letters = site.node.type.starts_with("BiasAdd") ? 4 : conversion.rank;
  site.recast.attributes["data_format"] = std::string(name_of(site.target, letters));
  site.recast.is_rooted = true;
  return true;
}

// The optimizer leaves a fetched node alone, but a convolution would then transpose for itself.
bool recast_as_optimizer_does(Recaster& site) {
  if (!site.node.is_fetched || is_convolution(site.node.type))
    site.recast.kind = Recast::Kind::kRequired;
  return change_format(site, conversion_of(site.graph, site.types, site.id, opposite(site.target)));
}

// Between one-dimensional convolutions, a bias is added at rank 3.
bool recast_bias(Recaster& site) {
  if (site.in(0).rank() != 3) return recast_as_optimizer_does(site);
  const AxisOrder order{0, 2, 1};
  if (site.choose_order({0}, 3) != order || !can_change_format(site) || is_in_target(site))
    return false;
  site.take(0, order);
  if (site.node.type == "BiasAdd") site.give(0, order);
  site.recast.attributes["data_format"] = std::string(name_of(site.target));
  return true;
}

// The optimizer leaves these, so they may run in either layout.
bool recast_volume_pooling(Recaster& site) {
  Conversion conversion{.rank = 5, .transposed_inputs = {0}, .transposed_outputs = {0}};
  if (site.node.type == "MaxPool3DGrad") conversion.transposed_inputs = {0, 1, 2};
  if (site.node.type == "AvgPool3DGrad") {
    conversion.transposed_inputs = {1};
    conversion.adjusted_inputs = {0};
  }
  return change_format(site, conversion);
}

}  // namespace

RecastRule image_rule_for(std::string_view type) {
  if (equals_any(type, {"AvgPool3D", "AvgPool3DGrad", "MaxPool3D", "MaxPool3DGrad"}))
    return recast_volume_pooling;
  if (equals_any(type, {"BiasAdd", "BiasAddGrad"})) return recast_bias;
  // These fusions have side inputs, whose layout differs between releases.
  if (equals_any(type, {"FusedConv2DBiasActivation", "_FusedBatchNormEx"})) return nullptr;
  return is_sensitive(family_of(type)) ? recast_as_optimizer_does : nullptr;
}

}  // namespace opscope::graph
