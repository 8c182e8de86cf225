#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Sizes as frameworks write them. Each gives nothing for text that is no plausible size.
namespace opscope {

// "4096", "256B", "0 bytes", "488.28MiB", "2.26 GiB", "17.60G"; all count in powers of 1024.
std::optional<std::int64_t> parse_size(std::string_view text);

// Of a tensor such as "float" and "[50,2]".
std::optional<std::int64_t> tensor_bytes(std::string_view dtype, std::string_view shape);

}  // namespace opscope
