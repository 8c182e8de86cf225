#pragma once

#include <string>
#include <string_view>

#include "app/doctor/version.h"

// What goes with each CUDA release. Each answer is unknown, or empty, where the tables end.
namespace opscope {

// What TensorFlow's own packages were built with.
Version cuda_of_tensorflow(const Version& tensorflow);

// The name that TensorFlow asks for, and under which Linux's CUPTI is built.
std::string cupti_name(const Version& cuda, bool windows);

// From libcupti.so.11.2, libcupti.so.2024.1.1, cupti64_101.dll or cupti64_2022.1.1.dll.
Version cuda_of_cupti_name(std::string_view name);

Version least_driver(const Version& cuda, bool windows);

// The command that installs a CUPTI for this release into a Python environment.
std::string cupti_install_command(const Version& cuda, bool windows);

}  // namespace opscope
