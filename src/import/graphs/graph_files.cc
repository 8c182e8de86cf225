#include "import/graphs/graph_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/io/archive.h"
#include "base/io/decode.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/graphs/graph_messages.h"
#include "import/step_stats/event_file.h"
#include "import/wire.h"

namespace opscope {
namespace {

constexpr size_t kGraphHeadBytes = 1 << 16;

struct GraphInEvent {
  std::string_view message;
  bool is_meta_graph = false;
};

// Field numbers are those of event.proto, summary.proto and config.proto.
void add_graphs_in_event(std::string_view event, std::vector<GraphInEvent>& graphs) {
  graphs.push_back({bytes_in(event, 4)});
  graphs.push_back({bytes_in(event, 9), true});
  // tf.summary.trace_export writes a RunMetadata, with each function as it was before optimization.
  for (WireReader value(bytes_in(event, 5)); value.next(bytes_field(1));) {
    if (!bytes_in(bytes_in(bytes_in(value.bytes(), 9), 1), 1).starts_with("graph_run_metadata"))
      continue;
    for (WireReader function(bytes_in(bytes_in(value.bytes(), 8), 8));
         function.next(bytes_field(4));) {
      graphs.push_back({bytes_in(function.bytes(), 2)});
    }
  }
  std::erase_if(graphs, [](const GraphInEvent& graph) { return graph.message.empty(); });
}

// A file that is still being written ends in part of a record.
std::vector<GraphInEvent> graphs_in_events(std::string_view file) {
  constexpr size_t kBeforeEvent = 12;
  constexpr size_t kAroundEvent = 16;
  std::vector<GraphInEvent> graphs;
  while (file.size() >= kAroundEvent && is_record_file(file)) {
    std::uint64_t length = 0;
    std::memcpy(&length, file.data(), sizeof(length));
    if (length > file.size() - kAroundEvent) break;
    add_graphs_in_event(file.substr(kBeforeEvent, length), graphs);
    file.remove_prefix(length + kAroundEvent);
  }
  return graphs;
}

// The largest is the model; of two alike, a MetaGraphDef also says what is fetched.
graph::StoredGraph read_event_graph(const std::string& path, std::string_view file,
                                    std::vector<Warning>& warnings) {
  std::vector<GraphInEvent> graphs = graphs_in_events(file);
  if (graphs.empty()) throw Error("it no longer holds a graph.");
  const GraphInEvent largest =
      std::ranges::max(graphs, {}, [](const GraphInEvent& graph) { return graph.message.size(); });
  const auto count =
      std::ranges::count(graphs, largest.is_meta_graph, &GraphInEvent::is_meta_graph);
  if (count > 1)
    warnings.push_back(
        {"several-graphs", fmt::format("{} holds {} graphs; this is the largest.", path, count)});
  return largest.is_meta_graph ? decode_meta_graph(largest.message)
                               : decode_graph_def(largest.message);
}

graph::StoredGraph read_saved_model(const std::string& path, std::string_view message,
                                    std::vector<Warning>& warnings) {
  std::vector<std::string_view> meta_graphs;
  WireReader field(message);
  while (field.next(bytes_field(2))) meta_graphs.push_back(field.bytes());
  if (field.damaged() || meta_graphs.empty())
    throw Error("it is damaged or cut short. Copy or save it again.");
  if (meta_graphs.size() > 1) {
    warnings.push_back({"several-graphs", fmt::format("{} holds {} graphs; this is the first.",
                                                      path, meta_graphs.size())});
  }
  return decode_meta_graph(meta_graphs.front());
}

Bytes content_of(const GraphFile& file) {
  if (!file.refusal.empty()) throw Error(file.refusal);
  Source::Content content = file.source.load();
  if (!content.damage.empty()) throw Error("{}. Copy it again.", content.damage);
  return std::move(content.bytes);
}

void add_if_graph(const Source& source, std::vector<GraphFile>& found) {
  const std::optional<GraphDetection> detection =
      detect_graph(source.open()->peek(kGraphHeadBytes));
  if (!detection) return;
  if (detection->format != GraphFormat::kEventFile ||
      !graphs_in_events(source.load().bytes.view()).empty()) {
    found.push_back({source, *detection});
  }
}

// A survey keeps only an archive's profiles, and models are often shipped in one.
void add_graphs_in_archive(const Source& archive, std::vector<GraphFile>& found) {
  std::uint64_t held_bytes = 0;
  const ArchiveVisitor visit = [&](const std::string& name, const FileStatus& status,
                                   Stream& content) {
    const auto head = decode(open_bytes(Bytes(std::string(content.peek(kGraphHeadBytes)))));
    const std::optional<GraphDetection> detection = detect_graph(head->peek(kGraphHeadBytes));
    if (!detection) return;
    Source member{.path = archive.path + "/" + name, .status = status, .held = Bytes()};
    try {
      Bytes bytes(content.read_all());
      check_held(held_bytes += bytes.size(), archive.status.size, kMostHeldBytes);
      member.held = std::move(bytes);
    } catch (const Error& error) {
      found.push_back({member, *detection, error.what()});
      throw;
    }
    member.packed_bytes = content.packed_bytes();
    add_if_graph(member, found);
  };
  const std::unique_ptr<Stream> stream = archive.open();
  if (is_zip(stream->peek(kGraphHeadBytes))) visit_zip(archive.load().bytes, visit);
  if (is_tar(stream->peek(kGraphHeadBytes))) visit_tar(*stream, visit);
}

}  // namespace

std::vector<GraphFile> graphs_in_file(const Source& source) {
  std::vector<GraphFile> found;
  try {
    add_if_graph(source, found);
    if (found.empty()) add_graphs_in_archive(source, found);
  } catch (const Error&) {
    // The survey says why it cannot be read, or else the last graph's refusal does.
    return found;
  }
  return found;
}

std::vector<GraphFile> find_graphs(
    const Survey& survey, const std::function<std::vector<GraphFile>(const Source&)>& look_into) {
  std::vector<GraphFile> found;
  for (const auto* files : {&survey.profiles, &survey.others}) {
    for (const Candidate& file : *files) {
      const bool is_there = file.source.status.type == FileStatus::Type::kFile || file.source.held;
      // An archive that lies in a folder can be a whole data set.
      if (!is_there || file.is_unfinished || file.detection.is_off_limits) continue;
      std::ranges::move(look_into(file.source), std::back_inserter(found));
    }
  }
  if (found.empty() && survey.archive) found = look_into(*survey.archive);
  std::ranges::stable_sort(found, {}, [](const GraphFile& file) {
    return std::pair(file.detection.format, -file.source.status.modified_ns);
  });
  return found;
}

graph::StoredGraph read_graph(const GraphFile& file, std::vector<Warning>& warnings) {
  const std::string& path = file.source.path;
  try {
    Bytes content = content_of(file);
    const GraphFormat format = file.detection.format;
    if (file.detection.is_text) {
      const std::string_view printed = without_log_lines(content.view());
      if (trim(printed).size() < trim(content.view()).size()) {
        warnings.push_back({"foreign-text", path + ": other text around the graph passed over."});
      }
      content = Bytes(encode_printed_graph(printed, format));
    }
    const std::string_view bytes = content.view();
    if (format == GraphFormat::kEventFile) return read_event_graph(path, bytes, warnings);
    if (format == GraphFormat::kSavedModel) return read_saved_model(path, bytes, warnings);
    return format == GraphFormat::kMetaGraph ? decode_meta_graph(bytes) : decode_graph_def(bytes);
  } catch (const Error& error) {
    throw UnreadableGraph("cannot read the graph in {}: {}", printable(path), error.what());
  }
}

Bytes read_whole_graph_def(const GraphFile& file) {
  Bytes content = content_of(file);
  return file.detection.is_text ? Bytes(encode_whole_graph_def(without_log_lines(content.view())))
                                : std::move(content);
}

}  // namespace opscope
