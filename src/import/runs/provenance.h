#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "import/format.h"
#include "import/source.h"

namespace opscope {

// Nanoseconds on the clock of the host that recorded.
struct ClockSpan {
  std::int64_t start = 0;
  std::int64_t end = 0;

  // Zero or less where they overlap.
  std::int64_t gap_to(const ClockSpan& other) const;
};

// What a file itself says of the capture that it is part of. Its name has no say here.
struct Provenance {
  std::string host;
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> world_size;
  std::optional<ClockSpan> time;
  std::uint32_t merged_hosts = 0;  // How many `convert` drew into it, if several.
};

// Reads only the file's two ends, and of a compressed trace only the first.
Provenance read_provenance(const Source& source, Format format);

}  // namespace opscope
