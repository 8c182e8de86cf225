#pragma once

#include <string>
#include <string_view>

namespace opscope {

// Whether it hands out an accelerator's own memory. "gpu_host_bfc" hands out the host's.
bool is_device_allocator(std::string_view name);

// "GPU:3" for "GPU_3_bfc", and "CPU:0" for any of the host's; empty when the name does not say.
std::string device_of_allocator(std::string_view name);

}  // namespace opscope
