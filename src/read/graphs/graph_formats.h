#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace opscope {

enum class GraphFormat : std::uint8_t { kSavedModel, kMetaGraph, kGraphDef, kEventFile };

std::string_view name_of(GraphFormat format);

struct GraphDetection {
  GraphFormat format = GraphFormat::kGraphDef;
  bool is_text = false;
};

// From a file's first bytes. An event file may turn out to hold no graph.
std::optional<GraphDetection> detect_graph(std::string_view head);

// The binary form of a printed message. Throws the cause alone, with its line.
std::string encode_printed_graph(std::string_view text, GraphFormat format);

}  // namespace opscope
