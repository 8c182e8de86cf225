#pragma once

#include "import/names/name_set.h"
#include "model/profile.h"

namespace opscope::names {

// What the frameworks' op types say, beyond an event's Kind.

// Convolutions whose library times its algorithms for each new shape.
const NameSet kTunedOps{.parts = {"Conv2D", "Conv3D", "Conv2d", "convolution"}};
// They compute the input's gradient and the filter's in one op.
const NameSet kBothGradientOps{.suffixes = {"convolution_backward"}};
// PyTorch's own, as against the ranges that a program or autograd puts around them.
const NameSet kAtenOps{.prefixes = {"aten::"}};
const NameSet kContiguousOps{.exact = {"aten::contiguous"}};
// What contiguous() copies through.
const NameSet kCopyOps{.exact = {"aten::copy_"}};
const NameSet kSendOps{.exact = {"_Send"}};
const NameSet kQueueOps{.prefixes = {"Queue"}};
const NameSet kPythonFunctionOps{.parts = {"PyFunc"}};
const NameSet kLookupOps{.prefixes = {"ResourceGather"}};
// By an op's name: it is part of a backward pass.
const NameSet kGradientOps{.prefixes = {"autograd::engine", "torch::autograd::AccumulateGrad"},
                           .parts = {"gradient_tape/", "gradients/", "transpose(jvp("}};
const NameSet kBatchedMatmulOps{.exact = {"aten::bmm", "aten::baddbmm", "Einsum"},
                                .prefixes = {"BatchMatMul"}};
const NameSet kSoftmaxOps{.parts = {"oftmax"}};
// It stores the gradient that the op before it made.
const NameSet kAccumulatingOps{.parts = {"AccumulateGrad"}};
const NameSet kGenerationMarkers{.prefixes = {"generate#"}};
// It wraps every collective, and does not say which.
const NameSet kCollectiveWrappers{.exact = {"record_param_comms"}};
const NameSet kDataParallelEvents{.prefixes = {"DistributedDataParallel.forward",
                                               "torch::distributed::reducer",
                                               "torch.distributed.ddp"}};
const NameSet kShardingEvents{.prefixes = {"FSDP::", "FullyShardedDataParallel"}};
const NameSet kCompiledEvents{.prefixes = {"Torch-Compiled Region", "CompiledFunction",
                                           "## Call CompiledFxGraph", "triton_poi_", "XlaRun",
                                           "XlaLaunch"}};
// TensorFlow's executor begins and ends each run with these.
const NameSet kRunBoundaries{.exact = {"_SOURCE", "_SINK"}};
const NameSet kUpdateOps{.prefixes = {"ResourceApply"}};

// By op: whether its type is in the set. For a loop over events.
std::vector<bool> ops_among(const Profile& profile, const NameSet& types);

// What an op does, as far as its place matters.
enum class OpRole : std::uint8_t { kNone, kComputes, kFollowsVariable };
OpRole role_of_op(Framework framework, std::string_view type);

// The rest are about TensorFlow's layout optimizer.

// Fusions come after it, and keep their first op's layout.
const NameSet kFusedImageOps{.prefixes = {"_FusedConv", "_FusedBatchNorm"}};
// The executor runs these between a model's layers: random masks, weight updates and the like.
const NameSet kOpsBetweenLayers{.prefixes = {"_", "Resource", "Random", "Stateless", "Read",
                                             "Assign", "Apply", "Const", "Variable", "NoOp",
                                             "Iterator", "DataFormat", "Dynamic"}};
// In lower case. Such a layer wraps its 2-D op in ExpandDims and Squeeze, which run no kernel.
const NameSet kOneDimensionalLayers{.parts = {"conv1d", "pooling1d"}};
const NameSet kSelectOps{.prefixes = {"Select"}};

constexpr bool is_dropout_select(std::string_view name, std::string_view type) {
  return type == "SelectV2" && contains(name, "dropout");
}

// Its input can be no image. Tensordot reshapes an image for its MatMul, and back.
constexpr bool takes_a_matrix(std::string_view name, std::string_view type) {
  return contains(type, "MatMul") && !contains(name, "Tensordot");
}

// The optimizer's permutations are constants too, under any type.
constexpr bool is_constant(std::string_view name, std::string_view type) {
  return type == "Const" || contains(name, "PermConst");
}

// "conv/Conv2D-0" for "conv/Conv2D-0-TransposeNHWCToNCHW-LayoutOptimizer".
constexpr std::string_view without_transpose_suffix(std::string_view name) {
  return name.substr(0, name.rfind("-TransposeN"));
}

}  // namespace opscope::names
