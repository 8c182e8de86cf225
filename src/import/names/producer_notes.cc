#include "import/names/producer_notes.h"

#include "base/text/text.h"
#include "base/text/unicode.h"

namespace opscope {
namespace {

ProducerNote::Topic topic_of(std::string_view text) {
  const std::string lower = to_lower(text);
  if (contains_any(lower, {"dropped", "exceeded max", "stopped early", "stopped by gpu profiler",
                           "buffer full", "buffer overflow"})) {
    return ProducerNote::Topic::kEventsDropped;
  }
  if (contains_any(lower, {"cupti", "roctracer", "rocprofiler"}) &&
      contains_any(lower, {"fail", "error_", "could not", "unavailable", "privilege"})) {
    return ProducerNote::Topic::kGpuTracingFailed;
  }
  return ProducerNote::Topic::kOther;
}

}  // namespace

ProducerNote parse_producer_note(std::string_view text) {
  // Recordings of `record --cuda` hold these very words.
  return {.topic = topic_of(text),
          .text = to_valid_utf8(text),
          .is_from_own_tracer = text.starts_with("opscope's tracer"),
          .met_another_profiler = contains(text, "stood down")};
}

}  // namespace opscope
