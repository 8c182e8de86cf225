#pragma once

#include <string_view>
#include <vector>

#include "base/text/text.h"

namespace opscope {

// The track that `record` adds to a framework's profile, and its plane in an XSpace.
constexpr std::string_view kOwnTrack = "Python, sampled by opscope";
constexpr std::string_view kOwnPlane = "/host:opscope";

// An event's name there is "source | function | kind | phase | detail", as own_track.py writes it.
inline std::vector<std::string_view> own_event_fields(std::string_view name) {
  std::vector<std::string_view> fields = split(name, "|");
  fields.resize(5);
  for (std::string_view& field : fields) field = trim(field);
  return fields;
}

}  // namespace opscope
