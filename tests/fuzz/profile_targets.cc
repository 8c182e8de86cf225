// The readers of profiles, and what finds them in a file.

#include <isa-l/crc.h>
#include <sqlite3.h>

#include <bit>

#include "app/doctor/job_log.h"
#include "app/server/whole_file.h"
#include "base/io/decode.h"
#include "base/io/output.h"
#include "fuzz/questions.h"
#include "import/graphs/graph_files.h"
#include "import/read.h"
#include "import/runs/grouping.h"
#include "import/trace_json/trace_json.h"
#include "import/wire.h"
#include "session/analyse.h"
#include "session/registry.h"

namespace opscope::fuzz {
namespace {

RunFile file_in_format(std::string_view input, Format format) {
  return {.source = source_of(input), .format = format};
}

// Compression is `containers`' business, and a few bytes of it can stand for gigabytes.
void read_as(Format format, std::string_view input, Choices& choices) {
  if (!is_encoded(input)) read_and_question(file_in_format(input, format), choices);
}

void fuzz_xspace(std::string_view input, Choices& choices) {
  read_as(Format::kXSpace, input, choices);
}

// Nothing if any of it is damaged, since how much can be saved may depend on the pieces.
std::optional<std::int64_t> events_in_pieces(std::string_view input, size_t piece_bytes) {
  Reading reading;
  const auto read = [&] { read_trace_json(*open_bytes({input, nullptr}), reading, piece_bytes); };
  if (!attempt(read) || !reading.faults.to_warnings("").empty()) return std::nullopt;
  return reading.profile().file.events;
}

void fuzz_trace_json(std::string_view input, Choices& choices) {
  read_as(Format::kTraceJson, input, choices);
  // Only a file of several pieces takes the fast path.
  if (!choices.one_in(4)) return;
  const auto in_pieces =
      events_in_pieces(input, choices.among(std::array<size_t, 3>{50, 300, 999}));
  const auto whole = events_in_pieces(input, input.size() + 1);
  require(!whole || !in_pieces || whole == in_pieces, "the size of a piece changes nothing");
}

std::string checksum_of(std::string data) {
  const std::uint32_t crc =
      crc32_iscsi(reinterpret_cast<std::uint8_t*>(data.data()), static_cast<int>(data.size()), ~0U);
  const auto masked = std::bit_cast<std::array<char, 4>>(std::rotr(~crc, 15) + 0xa282ead8);
  return {masked.begin(), masked.end()};
}

// No mutation would get a checksum right, so each field of the input becomes a record.
std::string as_event_file(std::string_view input) {
  std::string file;
  for (WireReader events(input); events.next();) {
    const std::string event(events.bytes());
    const auto digits = std::bit_cast<std::array<char, 8>>(std::uint64_t{event.size()});
    const std::string length(digits.begin(), digits.end());
    file += length + checksum_of(length) + event + checksum_of(event);
  }
  return file;
}

void fuzz_step_stats(std::string_view input, Choices& choices) {
  // tests/fuzz/seeds/ lists events in this field, which none of the other formats has.
  if (WireReader first(input); first.next() && first.key() == bytes_field(15)) {
    const std::string file = as_event_file(input);
    read_as(Format::kEventFile, file, choices);
    std::vector<Warning> warnings;
    for (const GraphFile& graph : graphs_in_file(source_of(file))) {
      attempt([&] { read_graph(graph, warnings); });
    }
    return;
  }
  const Format format = detect_format(*open_bytes({input, nullptr}), "", 0).format;
  const bool is_own =
      format == Format::kStepStats || format == Format::kLocalTrace || format == Format::kEventFile;
  read_as(is_own ? format : Format::kRunMetadata, input, choices);
}

void fuzz_printed_step_stats(std::string_view input, Choices& choices) {
  read_as(Format::kPrintedStepStats, input, choices);
}

void fuzz_snapshot(std::string_view input, Choices& choices) {
  if (is_encoded(input)) return;
  const RunFile file = file_in_format(input, Format::kSnapshot);
  const Analysis& analysis = *find_analysis(choices.one_in(4) ? "report" : "memory");
  attempt([&] { render(analyse(analysis, make_request(analysis, {}), run_of(file)), choices); });
}

void fuzz_logs(std::string_view input, Choices& choices) {
  if (is_encoded(input)) return;
  const RunFile file = file_in_format(input, Format::kMemoryLog);
  const Analysis& memory = *find_analysis("memory");
  attempt([&] { render(analyse(memory, make_request(memory, {}), run_of(file)), choices); });
  if (choices.one_in(8)) read_and_question(file, choices);
  // Compiling the rules takes longer than all the rest.
  if (choices.one_in(16)) {
    render({.findings = explain_log(*open_bytes({input, nullptr})).findings,
            .layout = {FindingList{}}},
           choices);
  }
}

// The limits on unpacking are far above a fuzzer's memory, and have tests of their own.
bool unpacks_to_much(const Source& source) {
  constexpr size_t kMostUnpacked = 1 << 18;
  bool is_large = false;
  attempt([&] { is_large = source.open()->peek(kMostUnpacked).size() == kMostUnpacked; });
  return is_large;
}

void open_container(std::string_view content) {
  const Source source = source_of(content);
  if (unpacks_to_much(source)) return;
  Survey survey;
  attempt([&] { survey = survey_source(source); });
  for (const Candidate& file : survey.profiles) server::looks_whole(file);
  for (const Run& run : group_runs(survey)) {
    for (const RunFile& file : run.files) {
      if (!unpacks_to_much(file.source)) attempt([&] { read_profile(file, {}); });
    }
  }
  graphs_in_file(source);
}

void fuzz_containers(std::string_view input, Choices& choices) {
  open_container(input);
  if (choices.one_in(16)) open_container(gzip(input));
}

// Few changes to a database's bytes get past SQLite, so most inputs are the SQL that makes one.
std::string database_made_by(const std::string& script) {
  sqlite3* database = nullptr;
  sqlite3_open(":memory:", &database);
  sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_limit(database, SQLITE_LIMIT_LENGTH, 1 << 16);
  const auto refuse_pragmas = [](void*, int action, const char*, const char*, const char*,
                                 const char*) { return action == SQLITE_PRAGMA ? SQLITE_DENY : 0; };
  sqlite3_set_authorizer(database, refuse_pragmas, nullptr);
  sqlite3_progress_handler(database, 10'000, [](void*) { return 1; }, nullptr);
  for (const std::string_view statement : split(script, "\n")) {
    sqlite3_exec(database, std::string(statement).c_str(), nullptr, nullptr, nullptr);
  }
  sqlite3_set_authorizer(database, nullptr, nullptr);
  sqlite3_int64 size = 0;
  unsigned char* const bytes = sqlite3_serialize(database, "main", &size, 0);
  std::string file(bytes, bytes == nullptr ? bytes : bytes + size);
  sqlite3_free(bytes);
  sqlite3_close(database);
  return file;
}

void fuzz_nsight(std::string_view input, Choices& choices) {
  const std::string file = input.starts_with("SQLite format")
                               ? std::string(input)
                               : database_made_by(std::string(input));
  read_as(Format::kNsight, file, choices);
  // This finds its processes, and reads each apart.
  if (choices.one_in(4)) open_container(file);
}

}  // namespace

std::span<const Target> profile_targets() {
  static constexpr Target kTargets[] = {
      {"xspace", fuzz_xspace},
      {"trace_json", fuzz_trace_json},
      {"step_stats", fuzz_step_stats},
      {"printed_step_stats", fuzz_printed_step_stats},
      {"snapshot", fuzz_snapshot},
      {"logs", fuzz_logs},
      {"containers", fuzz_containers},
      {"nsight", fuzz_nsight},
      {"hlo", fuzz_xspace},
  };
  return kTargets;
}

}  // namespace opscope::fuzz
