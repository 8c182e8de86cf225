#include "import/graphs/graph_formats.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.h"
#include "base/text/text.h"
#include "graph.pb.h"
#include "import/step_stats/event_file.h"
#include "import/wire.h"

namespace opscope {
namespace {

class FirstGraphError final : public google::protobuf::io::ErrorCollector {
 public:
  const std::string& text() const { return text_; }

#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view message) override {
    keep(line, std::string(message));
  }
#else
  void AddError(int line, int /*column*/, const std::string& message) override {
    keep(line, message);
  }
#endif

 private:
  void keep(int line, const std::string& message) {
    if (text_.empty()) text_ = fmt::format("line {}: {}", line + 1, message);
  }

  std::string text_;
};

// A name, then a type.
bool is_node_def(std::string_view message) {
  WireReader field(message);
  if (!field.next() || field.key() != bytes_field(1) || field.bytes().empty()) return false;
  const auto is_printable = [](char c) { return c > ' ' && c <= '~'; };
  return std::ranges::all_of(field.bytes(), is_printable) && field.next() &&
         field.key() == bytes_field(2) && !field.bytes().empty() &&
         std::ranges::all_of(field.bytes(), [](char c) { return is_word(c) || c == '>'; });
}

bool is_graph_def(std::string_view message) { return is_node_def(bytes_in(message, 1)); }

// Its list of ops can be longer than the head, and so hide the graph.
bool is_meta_graph(std::string_view message) {
  const std::string_view first_op = bytes_in(bytes_in(bytes_in(bytes_in(message, 1), 2), 1), 1);
  return is_graph_def(bytes_in(message, 2)) || (bytes_in(message, 2).empty() && !first_op.empty() &&
                                                std::ranges::all_of(first_op, is_word));
}

std::optional<GraphFormat> format_by_first_field(std::string_view head) {
  static const RE2 kFirstField(R"(^(?:\s|#[^\n]*)*(\w+)\s*[:{<])", RE2::Latin1);
  std::string field;
  if (!RE2::PartialMatch(head, kFirstField, &field)) return std::nullopt;
  if (equals_any(field, {"saved_model_schema_version", "meta_graphs"}))
    return GraphFormat::kSavedModel;
  if (equals_any(field, {"meta_info_def", "graph_def"})) return GraphFormat::kMetaGraph;
  if (equals_any(field, {"node", "library", "versions"}) && contains(head, "op"))
    return GraphFormat::kGraphDef;
  return std::nullopt;
}

// Where a printed graph starts, after any log lines.
size_t start_of_printed_graph(std::string_view text) {
  static const RE2 kStart(
      R"((?m)^(node \{\s+name: |meta_info_def \{|saved_model_schema_version: \d))", RE2::Latin1);
  static const RE2 kOpenField(R"((?m)^\s+[a-z_]+ \{|^\s*\}\s*$)", RE2::Latin1);
  re2::StringPiece start;
  if (format_by_first_field(text) || !RE2::PartialMatch(text, kStart, &start)) return 0;
  const auto offset = static_cast<size_t>(start.data() - text.data());
  // What comes before may also be an archive's header, or a graph that has lost its head.
  const std::string_view before = text.substr(0, offset);
  return contains(before, {"\0", 1}) || RE2::PartialMatch(before, kOpenField) ? 0 : offset;
}

// Where it ends: after the last line that could be part of it.
size_t end_of_printed_graph(std::string_view text) {
  static const RE2 kOwnLine(R"(^\s*(?:[}>\]]|[a-z_]+(?::? *[{<]|: *[-\d"'\[]|: *\w+ *[}>])))",
                            RE2::Latin1);
  // Comments, or a field's name where the file was cut.
  static const RE2 kOwnTail(R"((?:\s|#[^\n]*)*[a-z_]*:? ?)", RE2::Latin1);
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = after_last(rest, "\n");
    if (RE2::PartialMatch(line, kOwnLine)) {
      const bool is_followed =
          trim(line).ends_with('}') && !RE2::FullMatch(text.substr(rest.size()), kOwnTail);
      return is_followed ? rest.size() : text.size();
    }
    rest.remove_suffix(std::min(line.size() + 1, rest.size()));
  }
  return text.size();
}

template <class Message>
std::string encode_printed(std::string_view text, bool skips_unknown = true) {
  constexpr int kDeepestNesting = 64;
  if (text.size() > INT_MAX) throw Error("it is over 2 GiB of text. Save it in binary.");
  FirstGraphError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(skips_unknown);
  parser.SetRecursionLimit(kDeepestNesting);
  google::protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  Message message;
  if (!parser.Parse(&stream, &message)) {
    throw Error("{}\nIf the file is whole, save the graph in binary (as_text=False).",
                error.text());
  }
  return message.SerializeAsString();
}

}  // namespace

std::string_view name_of(GraphFormat format) {
  constexpr std::array kNames{"SavedModel", "MetaGraphDef", "GraphDef", "event file"};
  return kNames[static_cast<size_t>(format)];
}

std::optional<GraphDetection> detect_graph(std::string_view head) {
  if (is_event_file(head)) return GraphDetection{GraphFormat::kEventFile};
  if (is_graph_def(head)) return GraphDetection{GraphFormat::kGraphDef};
  if (varint_in(head, 1) == 1 && is_meta_graph(bytes_in(head, 2)))
    return GraphDetection{GraphFormat::kSavedModel};
  if (is_meta_graph(head)) return GraphDetection{GraphFormat::kMetaGraph};
  const auto format = format_by_first_field(head.substr(start_of_printed_graph(head)));
  if (!format) return std::nullopt;
  return GraphDetection{*format, true};
}

std::string_view without_log_lines(std::string_view text) {
  text.remove_prefix(start_of_printed_graph(text));
  return text.substr(0, end_of_printed_graph(text));
}

std::string encode_printed_graph(std::string_view text, GraphFormat format) {
  if (format == GraphFormat::kSavedModel) return encode_printed<graph_proto::SavedModel>(text);
  if (format == GraphFormat::kMetaGraph) return encode_printed<graph_proto::MetaGraph>(text);
  return encode_printed<graph_proto::Graph>(text);
}

std::string encode_whole_graph_def(std::string_view text) {
  return encode_printed<graph_proto::Graph>(text, false);
}

std::string print_graph_def(std::string_view message) {
  graph_proto::Graph graph;
  if (message.size() > INT_MAX ||
      !graph.ParseFromArray(message.data(), static_cast<int>(message.size()))) {
    throw Error("it is damaged, or too large to print. Write it in binary, as a .pb.");
  }
  const size_t size = graph.ByteSizeLong();
  graph.DiscardUnknownFields();
  std::string text;
  if (graph.ByteSizeLong() != size || !google::protobuf::TextFormat::PrintToString(graph, &text)) {
    throw Error("it has fields whose names opscope does not know. Write it in binary, as a .pb.");
  }
  return text;
}

}  // namespace opscope
