#include "import/reader.h"

#include <re2/re2.h>

#include <set>

#include "base/io/decode.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/runs/file_names.h"
#include "import/trace_json/trace_json.h"

namespace opscope {
namespace {

// A large job lists its process groups before the first event.
constexpr size_t kLongHeaderBytes = 1 << 19;

constexpr size_t kMarkBytes = 64;
// Taken for a capture's length where its end cannot be seen. Ranks begin within one step.
constexpr double kAssumedLengthNs = 60e9;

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
  return RE2::PartialMatch(text, kEvents) &&
         RE2::PartialMatch(text, RE2::PartialMatch(text, kBracket) ? kStart : kUnindented);
}

bool is_trace_json(std::string_view head, Detection& detection) {
  if (!has_trace_json(head)) return false;
  static const RE2 kTimeline(R"re("(?:/[^"]* Compute|Allocators)")re", RE2::Latin1);
  static const RE2 kPlane(R"re("/(?:host:CPU|device:[GT]PU:\d+)")re", RE2::Latin1);
  detection.is_timeline = RE2::PartialMatch(head, kTimeline);
  detection.is_from_xspace = RE2::PartialMatch(head, kPlane);
  return true;
}

template <class Number>
std::optional<Number> number_in(std::string_view text, const RE2& pattern) {
  std::string digits;
  return RE2::PartialMatch(text, pattern, &digits) ? parse_number<Number>(digits) : std::nullopt;
}

const RE2& timestamp_pattern() {
  static const RE2 kTimestamp(R"("ts"\s*:\s*([1-9][\d.]*))", RE2::Latin1);
  return kTimestamp;
}

// `tail` is empty where it cannot be had cheaply.
std::optional<ClockSpan> time_of_trace(std::string_view head, std::string_view tail,
                                       const Source& source, bool is_kineto) {
  static const RE2 kBase(R"("baseTimeNanoseconds"\s*:\s*(\d+))", RE2::Latin1);
  const std::optional<double> first_us = number_in<double>(head, timestamp_pattern());
  if (!first_us) return std::nullopt;
  const double base = number_in<double>(head, kBase).value_or(0);
  const double start = base + (*first_us * 1000);
  // Kineto's ranks share a base even where it is written last. Other clocks start anywhere.
  if (start > kLatestDateNs || (start < kEarliestDateNs && !is_kineto)) return std::nullopt;

  const auto written =
      static_cast<double>(date_in_name(name_in(source.path)).value_or(source.status.modified_ns));
  double end = written > start ? std::min(written, start + kAssumedLengthNs) : start;
  if (const size_t last = tail.rfind("\"ts\""); last != std::string_view::npos) {
    end = base + (number_in<double>(tail.substr(last), timestamp_pattern()).value_or(0) * 1000);
  }
  return ClockSpan{static_cast<std::int64_t>(start),
                   static_cast<std::int64_t>(std::clamp(end, start, kLatestDateNs))};
}

// How many ranks SGLang's merger has put into one trace. That takes a pass over all of it.
std::uint32_t count_merged_ranks(std::string_view head, const Source& source) {
  static const RE2 kLabel(R"re("pid"\s*:\s*"(\[[-A-Z\d]{1,40}\]) )re", RE2::Latin1);
  constexpr size_t kLongestMatch = 128;
  constexpr size_t kMostRanks = 1024;
  if (!RE2::PartialMatch(head, kLabel)) return 0;
  const std::unique_ptr<Stream> text = source.open();
  std::set<std::string> labels;
  std::string piece(kLongestMatch + kLongHeaderBytes, ' ');
  for (size_t got = kLongHeaderBytes; got == kLongHeaderBytes && labels.size() < kMostRanks;) {
    std::copy(piece.end() - kLongestMatch, piece.end(), piece.begin());
    got = text->read(std::span(piece).subspan(kLongestMatch));
    re2::StringPiece rest(piece.data(), kLongestMatch + got);
    for (std::string label; RE2::FindAndConsume(&rest, kLabel, &label);) labels.insert(label);
  }
  return static_cast<std::uint32_t>(std::min(labels.size(), kMostRanks));
}

Provenance provenance_of_trace(const Source& source) {
  static const RE2 kRank(R"("distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*(\d+))", RE2::Latin1);
  static const RE2 kWorld(R"("distributedInfo"\s*:\s*\{[^{}]*?"world_size"\s*:\s*([1-9]\d*))",
                          RE2::Latin1);
  static const RE2 kHost(R"re("host_name"\s*:\s*"([^"\\]*)")re", RE2::Latin1);
  static const RE2 kMerged(R"("opscopeHosts":(\d{1,5}),)", RE2::Latin1);
  const std::unique_ptr<Stream> text = source.open();
  std::string_view head = text->peek(kEndBytes);
  if (!contains(head, "\"ts\"")) head = text->peek(kLongHeaderBytes);
  const Bytes raw = source.raw();
  const std::string_view whole = head.size() < kEndBytes ? head : raw.view();

  Provenance stated{
      .rank = number_in<std::int64_t>(head, kRank),
      .world_size = number_in<std::int64_t>(head, kWorld),
      .merged_hosts = number_in<std::uint32_t>(head.substr(0, kMarkBytes), kMerged).value_or(0)};
  RE2::PartialMatch(before_first(head, "\"traceEvents\""), kHost, &stated.host);
  stated.host = to_valid_utf8(stated.host);
  stated.time =
      time_of_trace(head, is_encoded(whole) ? "" : tail_of(whole), source, stated.rank.has_value());
  if (const std::uint32_t ranks = stated.merged_hosts > 0 ? 0 : count_merged_ranks(head, source);
      ranks > 1) {
    stated.merged_hosts = ranks;
    stated.rank = stated.world_size = std::nullopt;
  }
  return stated;
}

}  // namespace

const Reader kTraceJsonReader{
    .format = Format::kTraceJson,
    .name = "trace-json",
    .syntax = Syntax::kBraces,
    .recognise = is_trace_json,
    .read_stream = [](Stream& text, Reading& reading) { read_trace_json(text, reading); },
    .provenance = provenance_of_trace};

}  // namespace opscope
