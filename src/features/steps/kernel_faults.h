#pragma once

#include <array>
#include <optional>
#include <vector>

#include "derive/selection/selection.h"

namespace opscope {

// A reason why a kernel is slower than it could be. A kernel has the first that applies.
enum class KernelFault : std::uint8_t {
  kUnfusedAttention,
  kUnaligned,
  kFloat32,
  kUnfusedElementwise
};

inline constexpr std::array kKernelFaults{KernelFault::kUnfusedAttention, KernelFault::kUnaligned,
                                          KernelFault::kFloat32, KernelFault::kUnfusedElementwise};

// Each fix is published as up to several times faster, and whole layers gain about this.
constexpr int kFixedSpeedUp = 2;

// By track and event. Empty for a track that is no GPU's.
using KernelFaults = std::vector<std::vector<std::optional<KernelFault>>>;

KernelFaults find_kernel_faults(const Selection& selection);

}  // namespace opscope
