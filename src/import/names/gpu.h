#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "model/builder.h"

// What CUDA's and ROCm's names say, whichever framework recorded them.
namespace opscope {

// Whether a name is one that tracers give to copies and memsets.
bool names_a_copy(std::string_view name);
CopyKind copy_kind_in(std::string_view text);

// Makes it a launch, or a wait for the device, by its name.
void describe_driver_call(LabelSpec& spec);
bool waits_for_whole_device(std::string_view call);
bool manages_device_memory(std::string_view call);

// Of what CUPTI calls overhead: kLoading, kProfiler, or kOther where the program waited anyway.
Kind kind_of_overhead(std::string_view name);

// Reads "regs:32 shm:0 grid:1,1,1 block:64,1,1 occ_pct:50".
void parse_kernel_details(std::string_view details, WorkDetails& work);

// Reads "size:64", "num_bytes: 64" or "64 bytes".
std::optional<std::int64_t> bytes_in_details(std::string_view details);

// Reads "8,1,1" or "[8, 1, 1]".
std::array<std::uint32_t, 3> parse_dimensions(std::string_view text);

}  // namespace opscope
