#include "import/format.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/io/archive.h"
#include "base/text/text.h"
#include "import/memory/log.h"
#include "import/step_stats/event_file.h"
#include "import/step_stats/printed.h"
#include "import/wire.h"

namespace opscope {
namespace {

constexpr size_t kHeadBytes = 1 << 16;

bool is_name(std::string_view text) {
  return !text.empty() &&
         std::ranges::none_of(text, [](char c) { return static_cast<std::uint8_t>(c) < 0x20; });
}

bool is_device_row(std::string_view message) {
  WireReader reader(message);
  if (!reader.next() || reader.key() != bytes_field(1)) return false;
  if (!is_name(reader.bytes()) || !contains(reader.bytes(), ":")) return false;
  return !reader.next() || reader.key() == bytes_field(3) ||
         (reader.key() == bytes_field(2) && is_name(bytes_in(reader.bytes(), 1)));
}

bool is_plane(std::string_view message) {
  WireReader reader(message);
  if (reader.next() && reader.key() == varint_field(1)) reader.next();
  if (reader.key() != bytes_field(2) || !is_name(reader.bytes())) return false;
  if (!starts_with_any(reader.bytes(),
                       {"/host:", "/device:", "Task Environment", "#Chip", "Host "})) {
    return reader.next() && reader.key() == bytes_field(3) && !bytes_in(reader.bytes(), 4).empty();
  }
  return true;
}

bool is_trace_device(std::string_view entry) {
  WireReader reader(entry);
  if (!reader.next() || reader.key() != varint_field(1)) return false;
  return reader.next() && reader.key() == bytes_field(2) &&
         bytes_in(reader.bytes(), 1).starts_with('/');
}

// All four start with a message in field 1, and differ one or two levels down.
Format protobuf_format(std::string_view head) {
  WireReader reader(head);
  if (!reader.next()) return Format::kNone;
  if (reader.key() != bytes_field(1)) {
    // An XSpace can be nothing but the error that explains why.
    const bool is_note = reader.key() == bytes_field(2) || reader.key() == bytes_field(3);
    return is_note && is_name(reader.bytes()) && is_name(bytes_in(head, 4)) ? Format::kXSpace
                                                                            : Format::kNone;
  }
  const std::string_view first = reader.bytes();
  if (is_plane(first)) return Format::kXSpace;
  if (is_trace_device(first)) return Format::kLocalTrace;
  if (is_device_row(first)) return Format::kStepStats;
  return is_device_row(bytes_in(first, 1)) ? Format::kRunMetadata : Format::kNone;
}

// TensorFlow 2's RunMetadata has no timings, only each function's graphs.
bool starts_with_function_graphs(std::string_view head) {
  WireReader reader(head);
  if (!reader.next() || reader.key() != bytes_field(4)) return false;
  const std::string_view node = bytes_in(bytes_in(reader.bytes(), 1), 1);
  return is_name(bytes_in(node, 1)) && is_name(bytes_in(node, 2)) &&
         bytes_in(node, 4).starts_with("/job:");
}

bool is_text(std::string_view head) {
  return head.substr(0, 1024).find('\0') == std::string_view::npos;
}

bool matches(std::string_view text, const RE2& pattern) { return RE2::PartialMatch(text, pattern); }

bool has_trace_json(std::string_view text) {
  // At the start of a line, so that source code which merely mentions the format is passed over.
  static const RE2 kStart(R"((?m)^\s*(?:\[\s*)?\{\s*["}])", RE2::Latin1);
  static const RE2 kEvents(R"("traceEvents"\s*:\s*\[|"ph"\s*:\s*"[A-Za-z]")", RE2::Latin1);
  static const RE2 kBracket(R"(^\s*[\[{])", RE2::Latin1);
  // Some versions of Kineto start with one space.
  static const RE2 kUnindented(R"((?m)^ ?(?:\[\s*)?\{\s*")", RE2::Latin1);
  if (!contains(text, "\"traceEvents\"") &&
      !(contains(text, "\"ph\"") && contains(text, "\"pid\"")) &&
      !(contains(text, "\"ph\"") && contains(text, "\"ts\""))) {
    return false;
  }
  return matches(text, kEvents) && matches(text, matches(text, kBracket) ? kStart : kUnindented);
}

Detection describe_trace_json(std::string_view head) {
  static const RE2 kTimeline(R"re("(?:/[^"]* Compute|Allocators)")re", RE2::Latin1);
  static const RE2 kPlane(R"re("/(?:host:CPU|device:[GT]PU:\d+)")re", RE2::Latin1);
  return {.format = Format::kTraceJson,
          .is_timeline = matches(head, kTimeline),
          .is_from_xspace = matches(head, kPlane)};
}

Detection nothing(std::string reason, std::string advice = "", bool is_failed_profile = false) {
  return {.reason = std::move(reason),
          .advice = std::move(advice),
          .is_failed_profile = is_failed_profile};
}

bool is_named_as_profile(std::string_view name) {
  return contains_any(name, {".xplane.", ".trace.json", "local.trace"}) || name.ends_with(".trace");
}

Detection explain_empty(std::string_view name) {
  if (contains(name, ".xplane.pb")) {
    return nothing(
        "is empty (0 bytes)",
        "TensorFlow leaves an empty file when a profile passes 2 GiB. Record fewer steps.", true);
  }
  if (!contains_any(name, {"trace", "timeline", "meta"})) return nothing("is empty (0 bytes)");
  return nothing("is empty (0 bytes)",
                 contains(name, "meta")
                     ? "A RunMetadata stays empty unless the run has trace_level=FULL_TRACE."
                     : "Its writer may have been killed, or still be running. Record it again.",
                 is_named_as_profile(name));
}

Detection explain(std::string_view head, std::string_view name) {
  const bool expected = is_named_as_profile(name);
  if (head.starts_with("version https://git-lfs")) {
    return nothing("is a Git LFS pointer, not the file itself", "Run: git lfs pull", expected);
  }
  if (name.ends_with(".riegeli")) {
    return nothing("is a chunked XSpace (Riegeli), which opscope cannot read",
                   "Record it as a plain .xplane.pb.", true);
  }
  if (contains_any(name, {"overview_page.pb", "input_pipeline.pb", "tensorflow_stats.pb",
                          "kernel_stats.pb", "memory_profile.json", "hlo_proto.pb", ".SSTABLE"})) {
    return nothing("is one of TensorBoard's summaries, which hold no events",
                   "Open the .xplane.pb or .trace.json.gz that was written beside it.");
  }
  if (is_record_file(head)) return nothing("is a TFRecord file of data, not of events");
  using namespace std::string_view_literals;
  if (starts_with_any(head, {"BZh",
                             "\xfd"
                             "7zXZ"sv,
                             "7z\xbc\xaf"sv, "Rar!"})) {
    return nothing("is compressed with bzip2, xz, 7z or rar",
                   "Unpack it first; opscope itself reads gzip, zstd, zip and tar.", expected);
  }
  if (starts_with_any(head, {"NVIDIA Tegra Profiler", "SQLite format 3"})) {
    return nothing("is an Nsight report or a database, which opscope cannot read");
  }
  if (starts_with_any(to_lower(trim(head).substr(0, 16)), {"<!doctype html", "<html"})) {
    return nothing("is a web page", "If it was downloaded, fetch the raw file instead.", expected);
  }
  static const RE2 kGraph(R"((?m)^\s*(?:node|partition_graphs|function_graphs) \{)", RE2::Latin1);
  if (matches(head.substr(0, 4096), kGraph) ||
      (is_name(bytes_in(bytes_in(head, 1), 1)) && is_name(bytes_in(bytes_in(head, 1), 2)))) {
    return nothing("is a graph, which holds no timings",
                   "Profile a run of it; in TensorFlow 1, with trace_level=FULL_TRACE.");
  }
  const std::string reads =
      "opscope reads XSpace, Chrome trace JSON, RunMetadata, StepStats, local.trace and "
      "logs of running out of memory.";
  if (!is_text(head)) return nothing("is binary data in no profile format", reads, expected);
  if (starts_with_any(trim(head), {"{", "["})) {
    return nothing("is JSON with no trace events", reads, expected);
  }
  return nothing("is text with no profile in it", reads, expected);
}

}  // namespace

std::string_view name_of(Format format) {
  constexpr std::array kNames{
      "xspace",      "run-metadata", "step-stats", "event-file", "step-stats-text",
      "local-trace", "trace-json",   "memory-log", "zip",        "tar",
      "none"};
  return kNames[static_cast<size_t>(format)];
}

Detection detect_format(Stream& content, std::string_view name, size_t patience) {
  std::string_view head = content.peek(kHeadBytes);
  if (head.empty() && !content.damage().empty()) {
    return nothing("cannot be unpacked: " + content.damage(), "Copy or download it again.",
                   is_named_as_profile(name));
  }
  if (head.empty()) return explain_empty(name);
  if (is_zip(head)) return {.format = Format::kZip};
  if (is_tar(head)) return {.format = Format::kTar};
  if (is_event_file(head)) return {.format = Format::kEventFile};
  if (const Format format = protobuf_format(head); format != Format::kNone)
    return {.format = format};
  if (starts_with_function_graphs(head))
    return {.format = Format::kRunMetadata, .lacks_events = true};

  // Log lines, or a long header, can come before a profile in text.
  for (size_t size = kHeadBytes; is_text(head); head = content.peek(size *= 8)) {
    if (has_trace_json(head)) return describe_trace_json(head);
    if (has_printed_step_stats(head)) return {.format = Format::kPrintedStepStats};
    if (head.size() < size || size >= patience) break;
  }
  if (is_text(head) && has_memory_failure(head)) {
    return {.format = Format::kMemoryLog, .lacks_events = true};
  }
  Detection other = explain(head, name);
  other.is_text = is_text(head);
  return other;
}

}  // namespace opscope
