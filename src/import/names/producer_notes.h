#pragma once

#include "model/profile.h"

namespace opscope {

// What a profiler means by an error or warning that it wrote into its file.
ProducerNote parse_producer_note(std::string_view text);

}  // namespace opscope
