#include "graph/workarounds.h"

#include <algorithm>

#include "base/text/text.h"

namespace opscope::graph {
namespace {

struct Substitute {
  std::string_view types;
  std::string_view instead;
  std::string_view code;
};

// The code is for an NHWC tensor `x`, and uses only ops that the optimizer converts.
constexpr Substitute kSubstitutes[] = {
    {"LRN LRNGrad", "Use batch normalisation in its place, and train again.",
     "x = keras.layers.BatchNormalization()(x)"},
    {"ResizeNearestNeighbor ResizeNearestNeighborGrad",
     "Enlarge by a whole factor with tile and depth_to_space, which gives the same values.",
     "x = tf.nn.depth_to_space(tf.tile(x, [1, 1, 1, 2 * 2]), 2)"},
    {"ResizeBilinear ResizeBilinearGrad ResizeBicubic ResizeBicubicGrad ResizeArea",
     "Enlarge with a transposed convolution, and train again; shrink with average pooling.",
     "x = keras.layers.Conv2DTranspose(x.shape[-1], 4, strides=2, padding=\"same\")(x)"},
    {"SpaceToBatchND BatchToSpaceND SpaceToBatch BatchToSpace",
     "Let the convolution dilate by itself, in place of atrous_conv2d or tf.nn.convolution.",
     "x = tf.nn.conv2d(x, filters, 1, \"SAME\", dilations=2)"},
    {"Softmax LogSoftmax", "Write the softmax out, with reductions that keep their dimensions.",
     "e = tf.exp(x - tf.reduce_max(x, -1, True)); x = e / tf.reduce_sum(e, -1, True)"},
    {"Softsign", "Write it out.", "x = x / (1 + tf.abs(x))"},
    {"FloorMod", "Write it out.", "x = x - tf.floor(x / y) * y"},
    {"DivNoNan", "Divide plainly, by a divisor that cannot be zero.", "x = x / (y + 1e-12)"},
    {"ClipByValue", "Clip with minimum and maximum.", "x = tf.maximum(tf.minimum(x, high), low)"},
    {"Squeeze ExpandDims",
     "Keep the tensor at rank 4 between layers. For a sequence, add the axis once and use 2-D "
     "layers, such as Conv2D(filters, (1, k)) and MaxPooling2D((1, 2)), in place of 1-D ones.",
     "x = keras.layers.Reshape((1, -1, x.shape[-1]))(x)"},
    {"Reshape",
     "Keep the tensor at rank 4: use a 1x1 convolution for a dense layer, split and concat to "
     "group or shuffle channels, and depth_to_space to move them into pixels.",
     ""},
    {"Transpose", "Use one layout throughout the model, and drop its own transposes.", ""},
    {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum",
     "A product over the channels is a 1x1 convolution.", "x = keras.layers.Conv2D(units, 1)(x)"},
    {"Gather GatherV2", "Pick channels with slices and concat.", ""},
    {"Pack Unpack", "Use concat or split, which keep the rank.", ""},
    {"BroadcastTo", "Use tile, or let the next op broadcast.", ""},
    {"StridedSliceGrad", "Crop with tf.slice, whose gradient is a Pad.",
     "x = tf.slice(x, [0, top, left, 0], [-1, height, width, -1])"},
    {"AvgPool3D AvgPool3DGrad MaxPool3D MaxPool3DGrad",
     "Shrink with a strided Conv3D, and train again.", ""},
    {"Pad PadV2",
     "Let the next layer pad with padding=\"SAME\", or move to TensorFlow 1.15 or later.", ""},
    {"PyFunc PyFuncStateless EagerPyFunc",
     "Write it with TensorFlow ops, or move it into the input pipeline.", ""},
};

Workaround workaround_by_type(std::string_view type) {
  Workaround workaround{.reason = "the optimizer cannot convert this type of op",
                        .instead = "Move it before the first convolution or after the last."};
  const auto* found = std::ranges::find_if(kSubstitutes, [&](const Substitute& substitute) {
    return std::ranges::count(split(substitute.types, " "), type) > 0;
  });
  if (found != std::end(kSubstitutes)) {
    workaround.instead = found->instead;
    workaround.code = found->code;
  }
  return workaround;
}

}  // namespace

Workaround workaround_for(const Break& broken) {
  if (!broken.avoidable)
    return {.reason = "it leads back in only through vectors or the loss, which have no layout"};
  if (broken.type.empty()) {
    return {"the profile does not show this op, so it ran no kernel, as a reshape does not",
            "Take the profile with opscope record, which keeps such ops, or give opscope layout "
            "the model's graph."};
  }
  switch (broken.obstacle) {
    case Obstacle::kDevice:
      return {"it is not placed on the GPU", "Remove the tf.device scope around it."};
    case Obstacle::kRank:
      return {"its rank is unknown, or one that the optimizer does not convert for this op",
              "Keep the tensor at rank 4, and say so where TensorFlow cannot tell.",
              "x = tf.ensure_shape(x, [None] * 4)"};
    case Obstacle::kOperandRank:
      return {"an operand has rank 2 or 3, or an unknown one, as a fed placeholder has",
              "Give that operand the rank of the image.",
              "y = tf.reshape(y, [1] * (4 - y.shape.rank) + y.shape)"};
    case Obstacle::kAxes:
      if (broken.type == "Squeeze") break;
      return {"it adds or drops axes in a way that the optimizer cannot follow",
              "Keep all the axes: reduce with keepdims=True, and slice each axis by a range, as in "
              "x[:, :, :, 0:1], with no ellipsis."};
    case Obstacle::kFrozenBatchNorm:
      return {"the gradient of a frozen batch norm is not converted",
              "Replace the frozen layer with its scale and shift.", "x = x * scale + shift"};
    case Obstacle::kOtherInput:
      return {"one of its inputs comes from outside any region",
              "Put a convolution in both branches, or take this one out of the branch or loop."};
    case Obstacle::kFetched:
      return {"it is fetched, so it keeps its layout", "Fetch a tf.identity of it."};
    case Obstacle::kUnknown:
    case Obstacle::kOpType:
      break;
  }
  return workaround_by_type(broken.type);
}

}  // namespace opscope::graph
