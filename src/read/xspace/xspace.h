#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "read/reading.h"

namespace opscope {

// Reads `*.xplane.pb`, as TensorFlow 2.3 on and JAX write it.
void read_xspace(const Bytes& file, Reading& reading);

// The host that the file names, without reading its events.
std::string xspace_host(std::string_view file);

}  // namespace opscope
