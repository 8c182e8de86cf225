#pragma once

#include <string_view>

namespace opscope {

std::string_view version();
// Differs between builds of one version whose sources differ.
std::string_view source_digest();

}  // namespace opscope
