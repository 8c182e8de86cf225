#pragma once

#include <optional>

#include "profile/profile.h"

namespace opscope {

// The most that a device can do in a second. The profile's own figures come first, then what
// follows from its cores and clock, then its maker's figures for that product.
std::optional<double> peak_flops(const Device& device, int element_bytes, bool on_tensor_cores);
std::optional<double> peak_bytes_per_second(const Device& device);

}  // namespace opscope
