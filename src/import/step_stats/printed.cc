#include "import/step_stats/printed.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/parallel/parallel.h"
#include "base/text/text.h"
#include "import/step_stats/records.h"
#include "step_stats.pb.h"

// libprotobuf parses each node on its own, so that damage costs one node and cores share the work.
namespace opscope {
namespace {

class SilentErrors final : public google::protobuf::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int /*line*/, int /*column*/, absl::string_view /*message*/) override {}
#else
  void AddError(int /*line*/, int /*column*/, const std::string& /*message*/) override {}
#endif
};

bool parse_text(const std::string& text, google::protobuf::Message& message) {
  constexpr int kDeepestNesting = 32;
  SilentErrors errors;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestNesting);
  return parser.ParseFromString(text, &message);
}

struct Token {
  std::string_view text;  // A word, a quoted string or one other character; empty at the end.
  size_t offset = 0;
};

class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) {}

  Token next() {
    while (at_ < text_.size() && (is_space(text_[at_]) || text_[at_] == ':')) ++at_;
    const size_t start = at_;
    if (at_ < text_.size() && text_[at_++] == '"') {
      // A string never spans lines, so a stray quote in a log line does no harm.
      while (at_ < text_.size() && text_[at_] != '"' && text_[at_] != '\n') {
        at_ += text_[at_] == '\\' ? 2 : 1;
      }
      at_ = std::min(at_ + 1, text_.size());
    } else if (start < text_.size() && is_word(text_[start])) {
      while (at_ < text_.size() && is_word(text_[at_])) ++at_;
    }
    return {text_.substr(start, at_ - start), start};
  }

  Token peek() const { return Tokens(*this).next(); }

 private:
  std::string_view text_;
  size_t at_ = 0;
};

struct Block {
  bool is_node = false;  // Else a thread's name.
  size_t device = 0;
  size_t offset = 0;
  std::string_view body;
  int unclosed = 0;
  bool ends_file = false;

  std::string message;
  bool parsed = false;
  bool repaired = false;
};

// Call it after the opening brace.
void take_body(std::string_view text, Tokens& tokens, size_t start, Block& block) {
  block.unclosed = 1;
  Token token = tokens.peek();
  for (; !token.text.empty() && !equals_any(token.text, {"node_stats", "dev_stats"});
       token = tokens.peek()) {
    tokens.next();
    if (token.text == "{") ++block.unclosed;
    if (token.text == "}" && --block.unclosed == 0) break;
  }
  block.body = text.substr(start, token.offset - start);
  block.ends_file = token.text.empty();
}

struct Outline {
  std::vector<std::string_view> devices{""};
  std::vector<Block> blocks;
  std::vector<std::string_view> variable_nodes;  // Of the graphs.
  int unclosed = 0;                              // Braces around the blocks, at the text's end.
};

// Braces in log lines around the profile do not count, and each part of it starts afresh.
int depth_after(std::string_view token, std::string_view previous, int depth) {
  if (token == "}") return std::max(depth - 1, 0);
  if (token != "{") return depth;
  if (equals_any(previous, {"step_stats", "partition_graphs", "function_graphs"})) return 1;
  if (previous == "dev_stats") return std::min(depth, 1) + 1;
  return depth > 0 ? depth + 1 : 0;
}

Outline find_blocks(std::string_view text) {
  Outline outline;
  // A graph's nodes have devices too; a row's own comes before its first node.
  bool awaits_device = true;
  Tokens tokens(text);
  std::string_view previous;
  for (Token token = tokens.next(); !token.text.empty(); token = tokens.next()) {
    outline.unclosed = depth_after(token.text, previous, outline.unclosed);
    previous = token.text;
    if (token.text == "dev_stats") {
      outline.devices.emplace_back();
      awaits_device = true;
    } else if (token.text == "device" && (awaits_device || outline.devices.back().empty()) &&
               tokens.peek().text.starts_with('"')) {
      outline.devices.back() = before_first(tokens.next().text.substr(1), "\"");
    } else if (equals_any(token.text, {"node_stats", "thread_names"}) &&
               tokens.peek().text == "{") {
      awaits_device = false;
      Block block{.is_node = token.text == "node_stats",
                  .device = outline.devices.size() - 1,
                  .offset = token.offset};
      take_body(text, tokens, tokens.next().offset + 1, block);
      outline.blocks.push_back(std::move(block));
    } else if (token.text == "node_name" && tokens.peek().text.starts_with('"')) {
      // Whoever pasted this began inside a node.
      Block block{.is_node = true, .device = outline.devices.size() - 1, .offset = token.offset};
      awaits_device = false;
      take_body(text, tokens, token.offset, block);
      outline.blocks.push_back(std::move(block));
    } else if (token.text == "node" && tokens.peek().text == "{") {
      Block node;
      take_body(text, tokens, tokens.next().offset + 1, node);
      if (contains(node.body, "\"VarHandleOp\"")) outline.variable_nodes.push_back(node.body);
    }
  }
  return outline;
}

// Drops what a comment, a quotation or a log collector puts before each line.
std::string without_margins(std::string_view body) {
  static const RE2 kMargin(R"((?m)^[ \t]*(?:[#>*|]|//|\[[^\]\n]*\]:?)+)");
  std::string text(body);
  if (text.find_first_of("#>*|[") != std::string::npos || contains(text, "//")) {
    RE2::GlobalReplace(&text, kMargin, "");
  }
  return text;
}

// Drops lines that other threads logged in between, and data types newer than this program.
std::string without_foreign_lines(std::string_view text) {
  static const RE2 kOwnLine(
      R"((?:\s*(?:[a-z_]+:? *\{|\}|[a-z_]+: *(?:"(?:[^"\\]|\\.)*"|[-\w.]+)))*\s*)");
  static const RE2 kType(R"(dtype: *(\w+))");
  std::string kept;
  for (const std::string_view line : split(text, "\n")) {
    std::string type;
    graph_proto::DataType known{};
    if (RE2::PartialMatch(line, kType, &type) && !graph_proto::DataType_Parse(type, &known))
      continue;
    if (RE2::FullMatch(line, kOwnLine)) kept.append(line).append("\n");
  }
  return kept;
}

void encode_block(Block& block) {
  proto::NodeExecStats node;
  proto::ThreadName thread;
  google::protobuf::Message& message =
      block.is_node ? static_cast<google::protobuf::Message&>(node) : thread;
  const std::string closing(static_cast<size_t>(std::max(block.unclosed - 1, 0)), '}');
  const std::string text = without_margins(block.body);
  block.repaired = !parse_text(text + "\n" + closing, message);
  block.parsed = !block.repaired || parse_text(without_foreign_lines(text) + closing, message);
  // Where a fragment ends before a node's duration, the rest of the node is of no use.
  if (block.is_node && block.unclosed > 0 &&
      !contains_any(text, {"all_end_rel_micros", "tensor_description"})) {
    block.parsed = false;
  }
  block.message = message.SerializeAsString();
}

// As one binary GraphDef.
std::string encode_graph(const std::vector<std::string_view>& nodes) {
  proto::VariableGraph graph;
  for (const std::string_view body : nodes) {
    if (!parse_text(without_margins(body), *graph.add_node())) graph.mutable_node()->RemoveLast();
  }
  return graph.SerializeAsString();
}

}  // namespace

bool has_printed_step_stats(std::string_view text) {
  static const RE2 kPattern(R"(node_stats:?\s*\{[^{}]{0,200}node_name: *")", RE2::Latin1);
  static const RE2 kInsideNode(R"(node_name: *"[^"\n]*"[\s#>*|/]*all_start_micros: *\d)",
                               RE2::Latin1);
  return contains(text, "node_name") &&
         (RE2::PartialMatch(text, kPattern) || RE2::PartialMatch(text, kInsideNode));
}

void read_printed_step_stats(const Bytes& bytes, Reading& reading) {
  const std::string_view text = bytes.view();
  Outline outline = find_blocks(text);
  parallel_for(outline.blocks.size(), [&](size_t i) { encode_block(outline.blocks[i]); });

  step_stats::Rows rows;
  for (const Block& block : outline.blocks) {
    step_stats::RowRecords& row = rows.named(outline.devices[block.device]);
    if (!block.parsed) {
      (block.ends_file ? reading.faults.truncated : reading.faults.damaged).add(block.offset);
      continue;
    }
    if (block.repaired || block.unclosed > 0) reading.faults.repaired.add(block.offset);
    if (step_stats::Record record{.offset = block.offset};
        block.is_node && parse_record(block.message, record)) {
      row.records.push_back(record);
    } else if (proto::ThreadName thread; !block.is_node && thread.ParseFromString(block.message)) {
      row.thread_names[thread.key()] = thread.value();
    }
  }
  if (outline.unclosed > 0 && reading.faults.truncated.count == 0) {
    reading.faults.truncated.add(text.size());
  }
  reading.profile().is_step_stats = true;
  const std::string graph = reading.memory ? encode_graph(outline.variable_nodes) : "";
  step_stats::Graphs graphs;
  graphs.add_source_graph(graph);
  add_rows(rows, graphs, reading);
}

std::optional<std::string> encode_timeline_tensor(std::string text) {
  static const RE2 kAllocator("allocator_name: (.*)");
  RE2::Replace(&text, kAllocator, R"(allocator_name: "\1")");
  proto::TensorDescription description;
  if (!parse_text(text, description)) return std::nullopt;
  return description.SerializeAsString();
}

}  // namespace opscope
