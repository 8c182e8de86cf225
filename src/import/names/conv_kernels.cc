#include "import/names/conv_kernels.h"

#include "base/text/text.h"

namespace opscope {
namespace {

using ConvRole = ConvKernel::Role;

struct ConvRule {
  Words parts;
  ConvRole role;
  std::string_view algorithm;
  std::string_view with;  // A part that it must have too.
};

const Words kWinogradStages{"winograd_nonfused", "winogradforward", "winogradwgrad"};

// The first that fits the name in lower case.
const ConvRule kConvRules[] = {
    {{"redzone", "repeatbufferkernel"}, ConvRole::kMarker},
    {{"xla_"}, ConvRole::kMarker, "", "_comparison"},
    {{"offsetskernel", "flip_filter", "im2col", "scalepackedtensor", "generatewinogradtiles",
      "init_device_workspace", "delaykernel"},
     ConvRole::kSetUp},
    {kWinogradStages, ConvRole::kLastStage, "Winograd non-fused", "output"},
    {kWinogradStages, ConvRole::kStage, "Winograd non-fused"},
    {{"fft1d_", "fft2d_", "fft3d_", "vector_fft", "regular_fft"}, ConvRole::kStage, "FFT"},
    {{"split_k_kernel", "splitkreduce", "reduction"}, ConvRole::kOther},
    {{"winograd"}, ConvRole::kWhole, "Winograd"},
    {{"explicit_convolve"}, ConvRole::kWhole, "GEMM"},
    {{"implicit_convolve", "convolve_common_engine"}, ConvRole::kWhole, "implicit GEMM"},
    {{"dgrad_engine", "dgrad_alg", "dgrad2d_alg", "wgrad_alg", "_direct_kernel"},
     ConvRole::kWhole,
     "direct"},
    {{"precomputed_convolve", "scudnn", "hcudnn", "884cudnn", "1688cudnn", "16816cudnn", "fprop",
      "dgrad", "wgrad", "depthwise_convolution"},
     ConvRole::kWhole,
     "precomputed GEMM"},
};

}  // namespace

ConvKernel classify_conv_kernel(std::string_view name) {
  // Parameter types name other kernels' structs.
  const std::string text = to_lower(name.substr(0, name.rfind('(')));
  for (const auto& [parts, role, algorithm, with] : kConvRules) {
    if (!contains_any(text, parts) || !contains(text, with)) continue;
    return {role, algorithm,
            !algorithm.empty() && contains_any(text, {"wgrad", "stridedb_splitk"})};
  }
  return {};
}

}  // namespace opscope
