#pragma once

#include <string>
#include <string_view>

#include "base/text/text.h"

namespace opscope {

// Whether it hands out an accelerator's own memory. "gpu_host_bfc" hands out the host's.
bool is_device_allocator(std::string_view name);

// "GPU:3" for "GPU_3_bfc", and "CPU:0" for any of the host's; empty when the name does not say.
std::string device_of_allocator(std::string_view name);

// TensorFlow's and XLA's "best fit with coalescing".
constexpr bool is_bfc_allocator(std::string_view name) { return contains(name, "bfc"); }

}  // namespace opscope
