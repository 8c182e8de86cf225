#pragma once

#include <cstdint>
#include <string_view>

#include "import/names/name_set.h"

namespace opscope {

namespace names {
// For kernels whose op is unknown.
const NameSet kConvolutionKernels{.parts = {"cudnn", "implicit_gemm", "ImplicitGemm", "convolve"}};
const NameSet kHalfPrecisionKernels{
    .parts = {"half", "fp16", "f16f16", "bf16", "bfloat16", "h884", "h1688"}};
}  // namespace names

// What a kernel's name says about its part in a convolution.
struct ConvKernel {
  enum class Role : std::uint8_t {
    kOther,   // Goes with the algorithm before it, as an FFT's matrix product does.
    kMarker,  // Runs only while tuning: it checks a candidate's buffers or results.
    kSetUp,   // Goes with the algorithm after it.
    kStage,   // One of several kernels of its algorithm.
    kLastStage,
    kWhole,  // An algorithm by itself. Each such name is a different candidate.
  };

  Role role = Role::kOther;
  std::string_view algorithm;
  bool is_filter_gradient = false;
};

ConvKernel classify_conv_kernel(std::string_view name);

}  // namespace opscope
