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

// A printed graph, less the lines before and after it.
std::string_view without_log_lines(std::string_view text);

// The binary form of a printed message. Throws the cause alone, with its line.
std::string encode_printed_graph(std::string_view text, GraphFormat format);

// Between the two forms of a GraphDef, with nothing lost. Both throw the cause alone for a field
// that is unknown, since only its name or only its number is then at hand.
std::string encode_whole_graph_def(std::string_view text);
std::string print_graph_def(std::string_view message);

}  // namespace opscope
