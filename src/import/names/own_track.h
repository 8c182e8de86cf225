#pragma once

#include <string_view>

namespace opscope {

// The track that `record` adds to a framework's profile, and its plane in an XSpace.
constexpr std::string_view kOwnTrack = "Python, sampled by opscope";
constexpr std::string_view kOwnPlane = "/host:opscope";

}  // namespace opscope
