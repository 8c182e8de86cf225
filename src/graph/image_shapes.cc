#include "base/text/text.h"
#include "graph/shape_rules.h"

// Convolutions, pooling, normalisation and resizing.
namespace opscope::graph::shape_rules {
namespace {

// Where an op's data_format puts things.
struct ImageAxes {
  explicit ImageAxes(const Operation& node)
      : rank(contains(node.type, "3D") || node.attribute("data_format").text.size() == 5 ? 5 : 4),
        channel(node.has_channels_first() ? 1 : rank - 1),
        first_spatial(node.has_channels_first() ? 2 : 1) {}

  size_t rank;
  size_t channel;
  size_t first_spatial;

  size_t spatial() const { return rank - 2; }
};

// The image after a window has slid over it. `window` has the spatial sizes only.
Numbers slide(const Site& site, const Numbers& window, const std::optional<Numbers>& strides) {
  const ImageAxes axes(site.node);
  const std::string& padding = site.node.attribute("padding").text;
  const Numbers& dilations = site.node.attribute("dilations").numbers;
  const Numbers& margins = site.node.attribute("explicit_paddings").numbers;
  Numbers sizes = with_rank(site.in(0).shape, axes.rank);
  for (size_t i = 0; i < axes.spatial(); ++i) {
    const size_t axis = axes.first_spatial + i;
    std::int64_t size = sizes[axis];
    if (padding == "EXPLICIT")
      size = plus(size, plus(at(margins, 2 * axis), at(margins, 2 * axis + 1)));
    if (padding != "SAME") {
      size = minus(size, times(minus(window[i], 1), dilations.empty() ? 1 : at(dilations, axis)));
    }
    sizes[axis] = over_up(size, at(strides, axis));
  }
  return sizes;
}

Outputs convolution(const Site& site) {
  const ImageAxes axes(site.node);
  const Numbers filter = with_rank(site.in(1).shape, axes.rank);
  Numbers sizes = slide(site, filter, site.node.attribute("strides").numbers);
  sizes[axes.channel] =
      times(filter.back(), contains(site.node.type, "Depthwise") ? filter[axes.rank - 2] : 1);
  return site.like(1, sizes);
}

Outputs pooling(const Site& site) {
  const ImageAxes axes(site.node);
  const bool from_inputs = site.node.type == "MaxPoolV2";
  const std::optional<Numbers> window =
      from_inputs ? site.vector(1) : site.node.attribute("ksize").numbers;
  Numbers spatial;
  for (size_t i = 0; i < axes.spatial(); ++i) spatial.push_back(at(window, axes.first_spatial + i));
  const Numbers sizes =
      slide(site, spatial, from_inputs ? site.vector(2) : site.node.attribute("strides").numbers);
  return site.like(0, sizes);
}

// The gradient has the shape that input `Sizes` spells out, and the data type of the last input.
template <size_t Sizes>
Outputs spelt_out(const Site& site) {
  return site.like(site.size() - 1, with_rank(site.vector(Sizes), ImageAxes(site.node).rank));
}

template <size_t Input>
Outputs image_like(const Site& site) {
  return site.like(0, with_rank(site.in(Input).shape, ImageAxes(site.node).rank));
}

Outputs batch_norm(const Site& site) {
  constexpr size_t kStatistics = 4;
  const ImageAxes axes(site.node);
  Outputs outputs = image_like<0>(site);
  const TensorType per_channel{DataType::kFloat, Numbers{(*outputs.front().shape)[axes.channel]}};
  outputs.insert(outputs.end(), kStatistics, per_channel);
  return outputs;
}

Outputs bias_gradient(const Site& site) {
  return site.like(0, Numbers{site.in(0).dim(site.node.has_channels_first() ? 1 : -1)});
}

Outputs rearrange_depth(const Site& site) {
  const ImageAxes axes(site.node);
  const std::int64_t block = site.node.number("block_size", kUnknown);
  const bool grows = site.node.type == "DepthToSpace";
  Numbers sizes = with_rank(site.in(0).shape, axes.rank);
  for (const size_t axis : {axes.first_spatial, axes.first_spatial + 1}) {
    sizes[axis] = (grows ? times : over)(sizes[axis], block);
  }
  sizes[axes.channel] = (grows ? over : times)(sizes[axes.channel], times(block, block));
  return site.like(0, sizes);
}

Outputs rearrange_batch(const Site& site) {
  const std::optional<Numbers> blocks = site.vector(1);
  Shape sizes = site.in(0).shape;
  if (!sizes || !blocks || blocks->size() >= sizes->size()) {
    return site.like(0, unknown_sizes(site.in(0).rank()));
  }
  const bool grows = site.node.type == "BatchToSpaceND";
  for (size_t i = 0; i < blocks->size(); ++i) {
    const std::int64_t margin =
        plus(at(site.in(2).values, 2 * i), at(site.in(2).values, 2 * i + 1));
    std::int64_t& size = (*sizes)[i + 1];
    size =
        grows ? minus(times(size, (*blocks)[i]), margin) : over(plus(size, margin), (*blocks)[i]);
  }
  sizes->front() = (grows ? over : times)(sizes->front(), product(*blocks));
  return site.like(0, sizes);
}

Outputs resize(const Site& site) {
  const TensorType& image = site.in(0);
  const std::optional<Numbers> size = site.vector(1);
  return {{contains(site.node.type, "Nearest") ? image.dtype : DataType::kFloat,
           Numbers{image.dim(0), at(size, 0), at(size, 1), image.dim(3)}}};
}

Outputs crop_and_resize(const Site& site) {
  const std::optional<Numbers> size = site.vector(3);
  return {
      {DataType::kFloat, Numbers{site.in(1).dim(0), at(size, 0), at(size, 1), site.in(0).dim(3)}}};
}

constexpr Rule kImageRules[] = {
    {"Conv2D Conv3D DepthwiseConv2dNative _FusedConv2D FusedConv2DBiasActivation", convolution},
    {"AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax", pooling},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput AvgPoolGrad "
     "AvgPool3DGrad",
     spelt_out<0>},
    {"Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
     spelt_out<1>},
    {"MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad MaxPoolGradWithArgmax LRN LRNGrad", image_like<0>},
    {"MaxPoolGradGrad MaxPoolGradGradV2 ResizeBilinearGrad ResizeBicubicGrad", image_like<1>},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx FusedBatchNormGrad "
     "FusedBatchNormGradV2 FusedBatchNormGradV3",
     batch_norm},
    {"BiasAdd", unary},
    {"BiasAddGrad", bias_gradient},
    {"DepthToSpace SpaceToDepth", rearrange_depth},
    {"BatchToSpaceND SpaceToBatchND", rearrange_batch},
    {"ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResizeNearestNeighborGrad "
     "ScaleAndTranslate",
     resize},
    {"CropAndResize", crop_and_resize},
    {"ExtractImagePatches Dilation2D ImageProjectiveTransformV2 ImageProjectiveTransformV3 "
     "FractionalMaxPool FractionalAvgPool SpaceToBatch BatchToSpace",
     [](const Site& site) { return site.like(0, unknown_sizes(4)); }},
};

}  // namespace

std::span<const Rule> image_rules() { return kImageRules; }

}  // namespace opscope::graph::shape_rules
