#pragma once

#include <cstdint>
#include <string_view>

#include "profile/builder.h"
#include "read/conventions/fields.h"

// What is our own in the XSpace that `record --cuda` writes. Its host plane has the stat
// `opscope_tracer`. There, an NVTX range has the stats `op_name` and `op`, its op's name and type.
// The program chose those names, so they follow no framework's conventions.
namespace opscope::xspace {

// For an event of that plane which is neither a CUDA call nor a step.
LabelSpec describe_nvtx_event(std::string_view name, const Fields& fields);

Warning overlapping_steps_warning(std::int64_t most_at_once);

}  // namespace opscope::xspace
