#pragma once

#include <optional>

#include "model/profile.h"

namespace opscope {

// A GPU whose compute capability, cores and clock mean what they do for NVIDIA's.
bool is_nvidia_gpu(const Device& device);
// False too when the profile does not tell.
bool has_tensor_cores(const Device& device);

// The most that a device can do in a second. The profile's own figures come first, then its
// maker's for that product, then what follows from its cores and clock. Float32 has two peaks.
std::optional<double> peak_flops(const Device& device, int element_bytes, bool on_tensor_cores);
// What it can send to the other devices of its machine, where its model always has such links.
std::optional<double> link_bytes_per_second(std::string_view model);

std::optional<double> peak_bytes_per_second(const Device& device);

}  // namespace opscope
