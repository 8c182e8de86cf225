#include "import/runs/provenance.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/io/decode.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/runs/file_names.h"
#include "import/xspace/xspace.h"

namespace opscope {
namespace {

constexpr size_t kEndBytes = 1 << 16;
// A large job lists its process groups before the first event.
constexpr size_t kLongHeaderBytes = 1 << 19;

constexpr size_t kMarkBytes = 64;
// An XSpace says it all at its end. A larger one is not worth unpacking for a listing.
constexpr size_t kMostPackedBytes = 1 << 24;

// 2001 and 2096. What lies outside is no date, and sums of dates cannot overflow.
constexpr double kEarliestDateNs = 1e18;
constexpr double kLatestDateNs = 4e18;
// Taken for a capture's length where its end cannot be seen. Ranks begin within one step.
constexpr double kAssumedLengthNs = 60e9;

std::string_view tail_of(std::string_view content) {
  return content.substr(content.size() - std::min(content.size(), kEndBytes));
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
  return stated;
}

Provenance provenance_of_xspace(const Source& source) {
  const Bytes raw = source.raw();
  const bool is_packed = is_encoded(raw.view());
  if (is_packed && raw.size() > kMostPackedBytes) return {};
  const std::string unpacked = is_packed ? source.open()->read_all() : "";
  const std::string_view content = is_packed ? unpacked : raw.view();
  Provenance stated{.host = xspace_host(content)};
  const auto [start, stop] = xspace_start_and_stop(tail_of(content));
  if (static_cast<double>(start) >= kEarliestDateNs && start <= stop &&
      static_cast<double>(stop) <= kLatestDateNs) {
    stated.time = {start, stop};
  }
  return stated;
}

}  // namespace

std::int64_t ClockSpan::gap_to(const ClockSpan& other) const {
  return std::max(start, other.start) - std::min(end, other.end);
}

Provenance read_provenance(const Source& source, Format format) {
  if (format == Format::kTraceJson) return provenance_of_trace(source);
  return format == Format::kXSpace ? provenance_of_xspace(source) : Provenance();
}

}  // namespace opscope
