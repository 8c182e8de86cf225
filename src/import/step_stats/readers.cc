#include "base/text/text.h"
#include "import/reader.h"
#include "import/step_stats/binary.h"
#include "import/step_stats/event_file.h"
#include "import/step_stats/printed.h"
#include "import/wire.h"

namespace opscope {
namespace {

// Empty unless the head starts with field 1. The binary formats all do, and differ below that.
std::string_view first_message(std::string_view head) {
  WireReader reader(head);
  return reader.next() && reader.key() == bytes_field(1) ? reader.bytes() : "";
}

bool is_device_row(std::string_view message) {
  WireReader reader(message);
  if (!reader.next() || reader.key() != bytes_field(1)) return false;
  if (!is_name(reader.bytes()) || !contains(reader.bytes(), ":")) return false;
  return !reader.next() || reader.key() == bytes_field(3) ||
         (reader.key() == bytes_field(2) && is_name(bytes_in(reader.bytes(), 1)));
}

bool is_trace_device(std::string_view entry) {
  WireReader reader(entry);
  if (!reader.next() || reader.key() != varint_field(1)) return false;
  return reader.next() && reader.key() == bytes_field(2) &&
         bytes_in(reader.bytes(), 1).starts_with('/');
}

// TensorFlow 2's RunMetadata has no timings, only each function's graphs.
bool starts_with_function_graphs(std::string_view head) {
  WireReader reader(head);
  if (!reader.next() || reader.key() != bytes_field(4)) return false;
  const std::string_view node = bytes_in(bytes_in(reader.bytes(), 1), 1);
  return is_name(bytes_in(node, 1)) && is_name(bytes_in(node, 2)) &&
         bytes_in(node, 4).starts_with("/job:");
}

bool is_run_metadata(std::string_view head, Detection& detection) {
  detection.lacks_events = starts_with_function_graphs(head);
  return detection.lacks_events || is_device_row(bytes_in(first_message(head), 1));
}

}  // namespace

const Reader kRunMetadataReader{.format = Format::kRunMetadata,
                                .name = "run-metadata",
                                .syntax = Syntax::kBinary,
                                .recognise = is_run_metadata,
                                .read = read_run_metadata,
                                .holds_session_runs = true};

const Reader kStepStatsReader{
    .format = Format::kStepStats,
    .name = "step-stats",
    .syntax = Syntax::kBinary,
    .recognise = [](std::string_view head,
                    Detection&) { return is_device_row(first_message(head)); },
    .read = read_step_stats,
    .holds_session_runs = true};

const Reader kEventFileReader{
    .format = Format::kEventFile,
    .name = "event-file",
    .syntax = Syntax::kRecords,
    .recognise = [](std::string_view head, Detection&) { return is_event_file(head); },
    .read = read_event_file};

const Reader kPrintedStepStatsReader{
    .format = Format::kPrintedStepStats,
    .name = "step-stats-text",
    .syntax = Syntax::kBraces,
    .recognise = [](std::string_view head, Detection&) { return has_printed_step_stats(head); },
    .read = read_printed_step_stats,
    .holds_session_runs = true};

const Reader kLocalTraceReader{
    .format = Format::kLocalTrace,
    .name = "local-trace",
    .syntax = Syntax::kBinary,
    .recognise = [](std::string_view head,
                    Detection&) { return is_trace_device(first_message(head)); },
    .read = read_local_trace};

}  // namespace opscope
