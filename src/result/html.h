#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "result/result.h"

namespace opscope {

// The layout as a piece of a notebook: no script, and the colours of the page around it.
std::string html_fragment(const Result& result, std::optional<std::size_t> top);

}  // namespace opscope
