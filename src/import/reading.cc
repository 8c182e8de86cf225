#include "import/reading.h"

#include <fmt/format.h>

#include <array>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "import/names/producer_notes.h"

namespace opscope {
namespace {

struct FaultKind {
  FaultCount Faults::* counter;
  std::string_view id;
  std::string_view noun;
  std::string_view outcome;
};

constexpr std::array<FaultKind, 8> kFaultKinds{{
    {&Faults::truncated, "truncated", "unfinished record",
     "left out: the file is cut short, as when its writer is killed or a copy is interrupted"},
    {&Faults::damaged, "damaged", "unreadable record", "left out"},
    {&Faults::repaired, "repaired", "invalid record", "repaired"},
    {&Faults::untimed, "bad-time", "event", "left out for a missing or impossible time"},
    {&Faults::unnamed, "names-lost", "event", "kept without a name, and so without an op"},
    {&Faults::unopened, "unmatched-end", "end event", "left out for lack of a beginning"},
    {&Faults::unclosed, "unmatched-begin", "unfinished event", "extended to the end of the trace"},
    {&Faults::foreign_text, "foreign-text", "line", "of other text passed over"},
}};

}  // namespace

void Faults::merge(const Faults& other) {
  for (const FaultKind& kind : kFaultKinds) (this->*kind.counter).merge(other.*kind.counter);
}

std::vector<Warning> Faults::to_warnings(std::string_view path) const {
  std::vector<Warning> warnings;
  for (const FaultKind& kind : kFaultKinds) {
    const FaultCount& fault = this->*kind.counter;
    if (fault.count == 0) continue;
    warnings.push_back({.id = std::string(kind.id),
                        .message = fmt::format(
                            "{}: {} ({}at byte {}) {}.", path, count_of(fault.count, kind.noun),
                            fault.count > 1 ? "the first " : "", fault.first_offset, kind.outcome),
                        .count = fault.count});
  }
  return warnings;
}

void Reading::add_producer_note(std::string_view text) {
  if (!trim(text).empty()) profile().notes.push_back(parse_producer_note(trim(text)));
}

void Reading::add_failed_allocation(const Allocation& request) {
  MemoryFailure failure{.allocator = std::string(profile().strings[request.allocator]),
                        .time = request.time,
                        .requested_bytes = request.bytes,
                        .in_use_bytes = request.in_use_bytes.get()};
  if (request.reserved_bytes.value_or(0) > 0) failure.pool_bytes = *request.reserved_bytes;
  profile().memory_failures.push_back(std::move(failure));
}

}  // namespace opscope
