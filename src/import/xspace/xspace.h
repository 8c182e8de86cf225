#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/io/bytes.h"
#include "import/reading.h"

namespace opscope {

// Reads `*.xplane.pb`, as TensorFlow 2.3 on and JAX write it.
void read_xspace(const Bytes& file, Reading& reading);

// The host that the file names, without reading its events.
std::string xspace_host(std::string_view file);

// When its profiler started and stopped, in nanoseconds since 1970, from the file's last bytes.
// Zeros where those do not say.
std::pair<std::int64_t, std::int64_t> xspace_start_and_stop(std::string_view tail);

// How many processes' XSpaces were joined to make the file.
std::uint32_t count_joined_xspaces(std::string_view file);

}  // namespace opscope
