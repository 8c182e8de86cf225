#pragma once

#include <memory>

#include "base/io/bytes.h"
#include "import/xspace/plane.h"
#include "model/track.h"

namespace opscope::xspace {

// Decodes an XEvent of `plane` to its metadata's stats, overridden by its own.
std::shared_ptr<const ArgumentDecoder> stat_decoder(Bytes file, std::shared_ptr<const Plane> plane);

}  // namespace opscope::xspace
