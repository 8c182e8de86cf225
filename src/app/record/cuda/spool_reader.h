#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "app/record/cuda/process_trace.h"

// A spool may still be growing while it is read, and its program may have scribbled on it.
namespace opscope {

// Nothing until the tracer has filled it in.
std::optional<spool::Header> header_of_spool(std::string_view spool);

// Tells cheaply whether there is anything new.
std::uint64_t recorded_bytes(std::string_view spool);

// The window ends at `until_ns` at the latest. Ranges that were open when the process ended are cut
// at its last record or at `alive_ns`, whichever is later.
ProcessTrace read_spool(std::string_view spool, std::int64_t until_ns, std::int64_t alive_ns);

}  // namespace opscope
