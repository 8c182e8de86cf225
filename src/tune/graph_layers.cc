#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "tune/workload.h"

namespace opscope::tune {
namespace {

using graph::kUnknownNumber;

constexpr const char* kOpenShape = "its shape is not known";

struct ConvolutionOp {
  std::string_view type;
  Pass pass;
  size_t axes;
};

// Each takes the input and then the filter. A gradient takes the shape of the one it computes.
constexpr ConvolutionOp kConvolutionOps[] = {
    {"Conv2D", Pass::kForward, 2},
    {"_FusedConv2D", Pass::kForward, 2},
    {"FusedConv2DBiasActivation", Pass::kForward, 2},
    {"Conv2DBackpropInput", Pass::kBackwardData, 2},
    {"Conv2DBackpropFilter", Pass::kBackwardFilter, 2},
    {"DepthwiseConv2dNative", Pass::kForward, 2},
    {"_FusedDepthwiseConv2dNative", Pass::kForward, 2},
    {"DepthwiseConv2dNativeBackpropInput", Pass::kBackwardData, 2},
    {"DepthwiseConv2dNativeBackpropFilter", Pass::kBackwardFilter, 2},
    {"Conv3D", Pass::kForward, 3},
    {"_FusedConv3D", Pass::kForward, 3},
    {"Conv3DBackpropInputV2", Pass::kBackwardData, 3},
    {"Conv3DBackpropFilterV2", Pass::kBackwardFilter, 3},
};

bool sounds_like_convolution(std::string_view type) {
  return type == "Conv" || contains_any(type, {"Conv2D", "Conv2d", "Conv3D", "XlaConv"});
}

// Throws an Error that says why it cannot be tuned.
class ConvolutionNode {
 public:
  ConvolutionNode(const graph::Graph& graph, const graph::TensorTypes& types, graph::NodeId id,
                  const ConvolutionOp& op)
      : node_(graph.nodes[id]), types_(types), id_(id), op_(op) {
    if (node_.inputs.size() < (op.pass == Pass::kForward ? 2 : 3)) throw Error("it lacks an input");
    const std::string& format = node_.attribute("data_format").text;
    if (!equals_any(format, {"", "NHWC", "NCHW", "NDHWC", "NCDHW"}))
      throw Error("its data format is {}", format);
  }

  Layer layer(std::optional<Precision> precision) const {
    const Sizes input = shape_of(0, Pass::kBackwardData);
    const Sizes filter = shape_of(1, Pass::kBackwardFilter);
    const bool is_nchw = node_.has_channels_first();
    Convolution convolution{.pass = op_.pass,
                            .precision = precision ? *precision : own_precision(),
                            .batch = input.front(),
                            .channels = is_nchw ? input[1] : input.back(),
                            .filters = filter.back()};
    const std::int64_t depth = filter[op_.axes];
    if (convolution.channels % depth != 0) throw Error("its filter does not fit its input");
    convolution.groups = convolution.channels / depth;
    if (contains(node_.type, "Depthwise")) {
      convolution.groups = convolution.channels;
      convolution.filters *= depth;
    }
    for (size_t i = 0; i < op_.axes; ++i) {
      const size_t place = i + (is_nchw ? 2 : 1);
      convolution.axes.push_back(axis(place, input[place], filter[i]));
    }
    if (const std::string fault = convolution.fault(); !fault.empty()) throw Error(fault);
    return {convolution, is_nchw ? Layout::kNchw : Layout::kNhwc, node_.name};
  }

 private:
  // Of an input, or of the output in the pass that computes that input's gradient.
  Sizes shape_of(size_t slot, Pass computing) const {
    const graph::TensorType& tensor =
        types_[op_.pass == computing ? graph::Port{id_, 0} : node_.inputs[slot]];
    Sizes sizes = tensor.shape.value_or(Sizes{kUnknownNumber});
    if (std::ranges::count(sizes, kUnknownNumber) > 0) throw Error(kOpenShape);
    if (sizes.size() != op_.axes + 2) throw Error("a tensor of its has {} axes", sizes.size());
    for (const std::int64_t size : sizes) check_size(size);
    return sizes;
  }

  static std::int64_t check_size(std::int64_t size) {
    if (size < 1 || size > INT32_MAX) throw Error("one of its sizes is {}", size);
    return size;
  }

  Precision own_precision() const {
    const std::vector<graph::DataType>& declared = node_.attribute("T").types;
    const graph::DataType type = declared.empty() ? types_[{id_, 0}].dtype : declared.front();
    if (type == graph::DataType::kFloat) return Precision::kFloat32;
    if (type == graph::DataType::kHalf) return Precision::kFloat16;
    if (type == graph::DataType::kBFloat16) return Precision::kBFloat16;
    throw Error("its type is none of float32, float16 and bfloat16; --dtype sets one");
  }

  std::int64_t listed(std::string_view attribute, size_t place) const {
    const graph::Numbers& values = node_.attribute(attribute).numbers;
    if (values.empty() && attribute == "dilations") return 1;
    if (place >= values.size()) throw Error("its {} are incomplete", attribute);
    return values[place];
  }

  Axis axis(size_t place, std::int64_t size, std::int64_t kernel) const {
    Axis axis{size, kernel, check_size(listed("strides", place)),
              check_size(listed("dilations", place))};
    const std::string& padding = node_.attribute("padding").text;
    if (padding == "SAME") {
      axis.pad_same();
    } else if (padding == "EXPLICIT") {
      axis.before = listed("explicit_paddings", 2 * place);
      axis.after = listed("explicit_paddings", 2 * place + 1);
    } else if (padding != "VALID") {
      throw Error("its padding is \"{}\"", padding);
    }
    return axis;
  }

  const graph::GraphNode& node_;
  const graph::TensorTypes& types_;
  graph::NodeId id_;
  const ConvolutionOp& op_;
};

// Names an input above the node whose shape is open, if there is one.
std::string how_to_close_shape(const graph::Graph& graph, const graph::TensorTypes& types,
                               graph::NodeId id) {
  std::vector<bool> seen(graph.nodes.size());
  for (std::vector<graph::NodeId> ahead{id}; !ahead.empty();) {
    const graph::GraphNode& node = graph.nodes[ahead.back()];
    ahead.pop_back();
    for (const graph::Port port : node.inputs) {
      if (seen[port.node] || types[port].elements()) continue;
      if (is_graph_input(graph.nodes[port.node]))
        return fmt::format("; give --inputs {}=SHAPE", graph.nodes[port.node].name);
      seen[port.node] = true;
      ahead.push_back(port.node);
    }
  }
  return "; --inputs NODE=SHAPE sets that of any node";
}

void count_layer(Layer layer, std::vector<Layer>& layers) {
  const auto same = std::ranges::find_if(layers, [&](const Layer& other) {
    return other.convolution == layer.convolution && other.layout == layer.layout;
  });
  if (same == layers.end()) {
    layers.push_back(std::move(layer));
  } else {
    ++same->count;
  }
}

}  // namespace

void add_layers_of_graph(const graph::Graph& graph, const graph::TensorTypes& types,
                         std::optional<Precision> precision, std::vector<Layer>& layers,
                         std::vector<Warning>& warnings) {
  std::vector<Layer> found;
  std::map<std::string, std::vector<graph::NodeId>> left_out;
  for (graph::NodeId id = 0; id < graph.nodes.size(); ++id) {
    const graph::GraphNode& node = graph.nodes[id];
    if (!sounds_like_convolution(node.type)) continue;
    try {
      const auto* op = std::ranges::find(kConvolutionOps, node.type, &ConvolutionOp::type);
      if (op == std::end(kConvolutionOps)) throw Error("tune does not know the op {}", node.type);
      count_layer(ConvolutionNode(graph, types, id, *op).layer(precision), found);
    } catch (const Error& reason) {
      left_out[reason.what()].push_back(id);
    }
  }
  std::ranges::move(found, std::back_inserter(layers));
  for (const auto& [reason, ids] : left_out) {
    const std::string others =
        ids.size() == 1 ? "" : fmt::format(" and {} like it", format_count(std::ssize(ids) - 1));
    const std::string remedy =
        reason == kOpenShape ? how_to_close_shape(graph, types, ids.front()) : "";
    const Warning warning{
        "convolutions-left-out",
        fmt::format("left out {}{}: {}{}.", graph.nodes[ids.front()].name, others, reason, remedy),
        std::ssize(ids)};
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
}

}  // namespace opscope::tune
