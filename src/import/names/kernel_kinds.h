#pragma once

#include <string_view>

#include "model/builder.h"

namespace opscope {

// Sets the spec's kind, a kernel or a collective, and all that its name says of the work.
void classify_kernel(LabelSpec& spec);

// The same kinds, for an op that runs on the CPU.
KernelKind kind_of_op_type(std::string_view type);

// Makes it a collective. The text names it in any library's spelling, as "AllReduce" does.
void mark_collective(std::string_view text, LabelSpec& spec);

// Whether an XLA instruction, or its category, exchanges data between devices.
bool is_collective_instruction(std::string_view name);
// On a TPU, such an op only sets going the transfer that a later one waits for.
bool only_starts_transfer(std::string_view name);

CollectiveKind collective_kind_in(std::string_view text);

}  // namespace opscope
