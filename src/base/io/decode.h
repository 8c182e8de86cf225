#pragma once

#include <memory>
#include <string_view>

#include "base/io/stream.h"

namespace opscope {

// Whether content that starts with `head` is gzip, zstd, UTF-16 or marked UTF-8.
bool is_encoded(std::string_view head);

// Undoes each of those, as the content's own first bytes announce them.
std::unique_ptr<Stream> decode(std::unique_ptr<Stream> stream);

}  // namespace opscope
