#include "import/names/conv_kernels.h"

#include "base/text/text.h"

namespace opscope {

ConvKernel classify_conv_kernel(std::string_view name) {
  using enum ConvKernel::Role;
  // Parameter types name other kernels' structs.
  const std::string lower = to_lower(name);
  const std::string_view text = std::string_view(lower).substr(0, lower.rfind('('));
  const auto has = [&](Words parts) { return contains_any(text, parts); };
  const bool wgrad = has({"wgrad", "stridedb_splitk"});

  if (has({"redzone", "repeatbufferkernel"}) || (has({"xla_"}) && has({"_comparison"}))) {
    return {kMarker};
  }
  if (has({"offsetskernel", "flip_filter", "im2col", "scalepackedtensor", "generatewinogradtiles",
           "init_device_workspace", "delaykernel"})) {
    return {kSetUp};
  }
  if (has({"winograd_nonfused", "winogradforward", "winogradwgrad"})) {
    return {has({"output"}) ? kLastStage : kStage, "Winograd non-fused", wgrad};
  }
  if (has({"fft1d_", "fft2d_", "fft3d_", "vector_fft", "regular_fft"})) return {kStage, "FFT"};
  if (has({"split_k_kernel", "splitkreduce", "reduction"})) return {};
  if (has({"winograd"})) return {kWhole, "Winograd", wgrad};
  if (has({"explicit_convolve"})) return {kWhole, "GEMM"};
  if (has({"implicit_convolve", "convolve_common_engine"})) return {kWhole, "implicit GEMM"};
  if (has({"dgrad_engine", "dgrad_alg", "dgrad2d_alg", "wgrad_alg", "_direct_kernel"})) {
    return {kWhole, "direct", wgrad};
  }
  if (has({"precomputed_convolve", "scudnn", "hcudnn", "884cudnn", "1688cudnn", "16816cudnn",
           "fprop", "dgrad", "wgrad", "depthwise_convolution"})) {
    return {kWhole, "precomputed GEMM", wgrad};
  }
  return {};
}

}  // namespace opscope
