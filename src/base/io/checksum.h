#pragma once

#include <cstdint>
#include <string_view>

namespace opscope {

std::uint32_t crc32c(std::string_view bytes);

}  // namespace opscope
