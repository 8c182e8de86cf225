#pragma once

#include <string_view>

#include "base/text/text.h"

// A tensor arrives on another machine as "node_S3" or "node_G3", and then on another device as
// "node/_12". A node's own name can end like that too. Any other name comes back as it is.
namespace opscope {

inline std::string_view without_numbered(std::string_view name, std::string_view mark) {
  const size_t at = name.rfind(mark);
  const bool is_marked =
      at != std::string_view::npos && parse_number<std::uint64_t>(name.substr(at + mark.size()));
  return is_marked ? name.substr(0, at) : name;
}

inline std::string_view as_sent_by_device(std::string_view name) {
  return without_numbered(name, "/_");
}

inline std::string_view as_first_sent(std::string_view name) {
  return without_numbered(without_numbered(as_sent_by_device(name), "_G"), "_S");
}

// Without what TensorFlow adds when it sends a tensor: "dense/MatMul" for "dense/MatMul/_13",
// "dense/MatMul_S3" and "edge_40_dense/MatMul".
inline std::string_view sent_tensor(std::string_view name) {
  constexpr std::string_view kEdge = "edge_";
  if (name.starts_with(kEdge)) {
    const std::string_view rest = name.substr(kEdge.size());
    const std::string_view number = before_first(rest, "_");
    if (parse_number<std::uint64_t>(number) && number.size() < rest.size())
      name = rest.substr(number.size() + 1);
  }
  return as_first_sent(name);
}

}  // namespace opscope
