#pragma once

#include <cstddef>

#include "base/io/stream.h"
#include "import/reading.h"

namespace opscope {

// Small enough to stay in a core's cache while simdjson makes its two passes.
constexpr std::size_t kJsonPieceBytes = 1 << 19;

// Reads the Trace Event Format, whoever wrote it. The result does not depend on `piece_bytes`.
void read_trace_json(Stream& text, Reading& reading, std::size_t piece_bytes = kJsonPieceBytes);

}  // namespace opscope
