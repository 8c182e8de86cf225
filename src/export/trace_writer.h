#pragma once

#include <cstdint>
#include <string_view>

#include "base/text/json_writer.h"

namespace opscope {

// Where and when a trace viewer draws something.
struct TracePoint {
  std::int64_t pid = 0;
  std::int64_t tid = 0;
  WideDuration time{};
};

// Writes the items of a `traceEvents` array, one to a line.
class TraceWriter {
 public:
  explicit TraceWriter(JsonWriter& json) : json_(json) {}

  // The caller adds what else the event needs, and ends the object.
  JsonWriter& begin(char phase, std::string_view category, std::string_view name, TracePoint at);

  void name_process(std::int64_t pid, std::string_view name);
  void name_thread(std::int64_t pid, std::int64_t tid, std::string_view name);

 private:
  JsonWriter& json_;
};

}  // namespace opscope
