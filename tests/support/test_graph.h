#pragma once

#include <fmt/format.h>

#include <string>

#include "base/text/text.h"

// Nodes of a GraphDef, in text.
namespace opscope {

inline std::string node_text(std::string_view name, std::string_view op, Words inputs,
                             std::string_view rest = "") {
  std::string text = fmt::format("node {{ name: '{}' op: '{}' {}", name, op, rest);
  for (const std::string_view input : inputs) text += fmt::format(" input: '{}'", input);
  return text + " }\n";
}

// An argument of a tf.function.
inline std::string placeholder_text(std::string_view name, std::initializer_list<int> sizes,
                                    std::string_view type = "DT_FLOAT") {
  std::string dims;
  for (const int size : sizes) dims += fmt::format("dim {{ size: {} }} ", size);
  return node_text(name, "Placeholder", {},
                   fmt::format("attr {{ key: '_user_specified_name' }} "
                               "attr {{ key: 'dtype'  value {{ type: {} }} }} "
                               "attr {{ key: 'shape' value {{ shape {{ {} }} }} }}",
                               type, dims));
}

inline std::string conv_text(std::string_view name, std::string_view input) {
  return node_text(name, "Conv2D", {input, "filter"},
                   "attr { key: 'padding' value { s: 'SAME' } } "
                   "attr { key: 'strides' value { list { i: [1, 1, 1, 1] } } }");
}

}  // namespace opscope
