#include "import/format.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/io/archive.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/memory/pickle.h"
#include "import/reader.h"
#include "import/step_stats/event_file.h"
#include "import/wire.h"

namespace opscope {
namespace {

constexpr size_t kHeadBytes = 1 << 16;

// The first that recognises a file reads it.
constexpr const Reader* kReaders[] = {
    &kNsightReader,           &kSnapshotReader,  &kEventFileReader,   &kXSpaceReader,
    &kLocalTraceReader,       &kStepStatsReader, &kRunMetadataReader, &kTraceJsonReader,
    &kPrintedStepStatsReader, &kMemoryLogReader};

std::optional<Detection> recognise(std::string_view head, std::initializer_list<Syntax> syntaxes) {
  for (const Reader* reader : kReaders) {
    Detection detection{.format = reader->format};
    if (std::ranges::count(syntaxes, reader->syntax) > 0 && reader->recognise(head, detection)) {
      return detection;
    }
  }
  return std::nullopt;
}

bool is_text(std::string_view head) {
  return head.substr(0, 1024).find('\0') == std::string_view::npos;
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

// A trace is a run of packets, each of which has a time, a writer or a track.
bool is_perfetto_trace(std::string_view head) {
  constexpr int kPackets = 3;
  const auto is_packet = [](std::string_view packet) {
    for (WireReader reader(packet); reader.next();) {
      const std::uint64_t key = reader.key();
      if (key == varint_field(8) || key == varint_field(10) || key == bytes_field(60)) return true;
    }
    return false;
  };
  WireReader reader(head);
  for (int i = 0; i < kPackets; ++i) {
    if (!reader.next() || reader.key() != bytes_field(1) || !is_packet(reader.bytes()))
      return false;
  }
  return true;
}

std::optional<Detection> explain_other_profiler(std::string_view head, std::string_view name) {
  const auto foreign = [](std::string reason, std::string advice) {
    return Detection{.reason = std::move(reason), .advice = std::move(advice), .is_foreign = true};
  };
  if (head.starts_with("NVIDIA Tegra Profiler") || name.ends_with(".nsys-rep")) {
    return foreign("is a report of Nsight Systems, which only Nsight Systems can read",
                   fmt::format("Export it, and open the .sqlite file: nsys export --type sqlite {}",
                               shell_quote(printable(name))));
  }
  const bool is_database = head.starts_with("SQLite format 3");
  const std::string_view start = head.substr(0, 256);
  if ((is_database && contains(head, "rocpd_")) || contains(start, "\"rocprofiler-sdk-tool\"") ||
      (contains_any(start, {"\"Agent_Id\"", "\"KernelName\""}) && start.starts_with('"'))) {
    return foreign("is output of AMD's rocprof, which opscope cannot read",
                   "PyTorch's and JAX's own profilers trace AMD's GPUs too, and their files open: "
                   "opscope record -- python train.py");
  }
  if (is_database) return nothing("is a SQLite database, but no export of Nsight Systems");
  if (name.ends_with(".pftrace") || name.ends_with(".perfetto-trace") || is_perfetto_trace(head)) {
    return foreign("is a trace in Perfetto's own format, which opscope cannot read",
                   fmt::format("Convert it with Perfetto's tool: traceconv json {} trace.json",
                               shell_quote(printable(name))));
  }
  return std::nullopt;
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
    return {.reason = "is one of TensorBoard's summaries, which hold no events",
            .advice = "Open the .xplane.pb or .trace.json.gz that was written beside it.",
            .is_summary = true};
  }
  if (is_pickle(head)) {
    return nothing("is a Python pickle, but no memory snapshot",
                   "PyTorch saves one with: torch.cuda.memory._dump_snapshot(path)");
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
  if (std::optional<Detection> foreign = explain_other_profiler(head, name)) return *foreign;
  if (starts_with_any(to_lower(trim(head).substr(0, 16)), {"<!doctype html", "<html"})) {
    return nothing("is a web page", "If it was downloaded, fetch the raw file instead.", expected);
  }
  static const RE2 kGraph(R"((?m)^\s*(?:node|partition_graphs|function_graphs) \{)", RE2::Latin1);
  if (RE2::PartialMatch(head.substr(0, 4096), kGraph) ||
      (is_name(bytes_in(bytes_in(head, 1), 1)) && is_name(bytes_in(bytes_in(head, 1), 2)))) {
    return nothing("is a graph, which holds no timings",
                   "Profile a run of it; in TensorFlow 1, with trace_level=FULL_TRACE.");
  }
  const std::string reads =
      "opscope reads XSpace, Chrome trace JSON, Nsight Systems' SQLite export, RunMetadata, "
      "StepStats, local.trace, PyTorch's memory snapshots and logs of running out of memory.";
  if (!is_text(head)) return nothing("is binary data in no profile format", reads, expected);
  if (starts_with_any(trim(head), {"{", "["})) {
    return nothing("is JSON with no trace events", reads, expected);
  }
  return nothing("is text with no profile in it", reads, expected);
}

}  // namespace

const Reader* reader_of(Format format) {
  const auto* const found = std::ranges::find(kReaders, format, &Reader::format);
  return found == std::end(kReaders) ? nullptr : *found;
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
  if (auto found = recognise(head, {Syntax::kRecords, Syntax::kBinary})) return *found;

  // Log lines, or a long header, can come before a profile in text.
  for (size_t size = kHeadBytes; is_text(head); head = content.peek(size *= 8)) {
    if (auto found = recognise(head, {Syntax::kBraces})) return *found;
    if (head.size() < size || size >= patience) break;
  }
  if (auto found = is_text(head) ? recognise(head, {Syntax::kLines}) : std::nullopt) return *found;
  Detection other = explain(head, name);
  other.is_text = is_text(head);
  return other;
}

}  // namespace opscope
