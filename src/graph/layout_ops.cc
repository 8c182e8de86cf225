#include "graph/layout_ops.h"

#include <fmt/format.h>

#include <unordered_map>

#include "base/text/text.h"

namespace opscope::graph {
namespace {

struct FamilyMembers {
  OpFamily family;
  std::string_view types;
};

// The optimizer lists MaxPool3D too, but never converts one.
constexpr FamilyMembers kFamilies[] = {
    {OpFamily::kImage,
     "AvgPool Conv2D Conv3D DepthToSpace DepthwiseConv2dNative FusedBatchNorm FusedBatchNormV2 "
     "FusedBatchNormV3 FusedConv2DBiasActivation MaxPool SpaceToDepth"},
    {OpFamily::kBiasAdd, "BiasAdd"},
    {OpFamily::kBiasAddGrad, "BiasAddGrad"},
    {OpFamily::kAvgPoolGrad, "AvgPoolGrad"},
    {OpFamily::kFilterGrad,
     "Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter"},
    {OpFamily::kInputGrad,
     "Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput"},
    {OpFamily::kBatchNormEx, "_FusedBatchNormEx"},
    {OpFamily::kBatchNormGrad, "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3"},
    {OpFamily::kMaxPoolV2, "MaxPoolV2"},

    {OpFamily::kMaxPoolGrad, "MaxPoolGrad MaxPoolGradGrad"},
    {OpFamily::kMaxPoolGradV2, "MaxPoolGradV2 MaxPoolGradGradV2"},
    {OpFamily::kUnary,
     "Abs Acos Acosh Angle Asin Asinh Atan Atanh Bitcast Cast Ceil CheckNumerics ComplexAbs Conj "
     "Cos Cosh Digamma Elu Enter Erf Erfc Exit Exp Expm1 FakeQuantWithMinMaxArgs "
     "FakeQuantWithMinMaxVars Floor GuaranteeConst Identity Imag Inv IsFinite IsInf IsNan "
     "LeakyRelu Lgamma Log Log1p LogicalNot Neg NextIteration OnesLike PreventGradient "
     "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 Real Reciprocal Relu "
     "Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Snapshot Softplus Sqrt Square "
     "StopGradient Tan Tanh ZerosLike"},
    {OpFamily::kBinary,
     "Add AddV2 ApproximateEqual Atan2 Complex Div Equal FloorDiv Greater GreaterEqual Igamma "
     "Igammac Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul NotEqual Polygamma Pow "
     "RealDiv SquaredDifference Sub TruncateDiv TruncateMod Zeta"},
    {OpFamily::kUnaryGrad,
     "EluGrad InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad "
     "SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad"},
    {OpFamily::kTernary, "Betainc"},
    {OpFamily::kAddN, "AddN"},
    {OpFamily::kConcat, "Concat ConcatV2"},
    {OpFamily::kReduce, "All Any Max Mean Min Prod Sum"},
    {OpFamily::kPad, "MirrorPad MirrorPadGrad Pad PadV2"},
    {OpFamily::kSlice, "Slice"},
    {OpFamily::kStridedSlice, "StridedSlice"},
    {OpFamily::kSplit, "Split"},
    {OpFamily::kSplitV, "SplitV"},
    {OpFamily::kSqueeze, "Squeeze"},
    {OpFamily::kSelect, "Select SelectV2"},
    {OpFamily::kShape, "Shape"},
    {OpFamily::kShapeN, "ShapeN"},
    {OpFamily::kFill, "Fill"},
    {OpFamily::kTile, "Tile"},
    {OpFamily::kReverse, "ReverseV2"},
    {OpFamily::kIdentityN, "IdentityN"},
    {OpFamily::kMerge, "Merge RefMerge _XlaMerge"},
    {OpFamily::kSwitch, "RefSwitch Switch _SwitchN"},
};

// Takes "-3" off the end.
bool drop_last_number(std::string_view& name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string_view::npos || !parse_number<unsigned>(name.substr(dash + 1))) {
    return false;
  }
  name = name.substr(0, dash);
  return true;
}

// Reads "TransposeNHWCToNCHW".
std::optional<AddedTranspose> parse_conversion(std::string_view word) {
  if (word == "TransposeNHWCToNCHW") return AddedTranspose{Layout::kChannelsFirst, 4};
  if (word == "TransposeNCHWToNHWC") return AddedTranspose{Layout::kChannelsLast, 4};
  if (word == "TransposeNDHWCToNCDHW") return AddedTranspose{Layout::kChannelsFirst, 5};
  if (word == "TransposeNCDHWToNDHWC") return AddedTranspose{Layout::kChannelsLast, 5};
  return std::nullopt;
}

}  // namespace

std::string direction_into(Layout layout, int rank) {
  return fmt::format("{}_to_{}", name_of(opposite(layout), rank), name_of(layout, rank));
}

OpFamily family_of(std::string_view type) {
  static const auto kByType = [] {
    std::unordered_map<std::string_view, OpFamily> by_type;
    for (const auto& [family, types] : kFamilies) {
      for (const std::string_view member : split(types, " ")) by_type[member] = family;
    }
    return by_type;
  }();
  const auto found = kByType.find(type);
  return found == kByType.end() ? OpFamily::kUnconvertible : found->second;
}

bool is_convolution(std::string_view type) {
  return contains_any(type, {"Conv2D", "Conv3D", "Conv2d", "convolution", "Convolution",
                             "conv_general", "conv_depthwise", "cudnn-conv", "cudnn$conv"}) ||
         equals_any(type, {"Conv", "FusedConv", "ConvTranspose"});
}

std::optional<AddedTranspose> parse_added_transpose(std::string_view name) {
  constexpr std::string_view kMark = "LayoutOptimizer";
  std::optional<AddedTranspose> added;
  if (name.starts_with(kMark)) {
    // Up to TensorFlow 1.5, which converted only to NCHW.
    const std::string_view word = before_first(name.substr(kMark.size()), "-");
    added = parse_conversion(word);
    name.remove_prefix(std::min(name.size(), kMark.size() + word.size() + 1));
  } else if (name.ends_with(kMark) && name.size() > kMark.size()) {
    name.remove_suffix(kMark.size() + 1);
    const std::string_view word = after_last(name, "-");
    added = parse_conversion(word);
    name.remove_suffix(std::min(name.size(), word.size() + 1));
  }
  if (!added) return std::nullopt;
  drop_last_number(name);
  added->is_before_node = !drop_last_number(name);
  added->node = name;
  return added;
}

}  // namespace opscope::graph
