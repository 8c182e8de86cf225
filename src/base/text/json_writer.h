#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "base/io/output.h"
#include "base/time.h"

namespace opscope {

// Exactly, where a double would round. The result lies in `room`.
constexpr std::size_t kMostMicrosecondsChars = 32;
std::string_view write_microseconds(WideDuration time,
                                    std::array<char, kMostMicrosecondsChars>& room);

// Writes compact JSON that is valid whatever it is given. Calls chain:
//   json.begin_object().key("count").integer(3).end_object().flush();
class JsonWriter {
 public:
  explicit JsonWriter(Output& output);
  JsonWriter(const JsonWriter&) = delete;
  JsonWriter& operator=(const JsonWriter&) = delete;
  ~JsonWriter();

  JsonWriter& begin_object();
  JsonWriter& end_object();
  JsonWriter& begin_array();
  JsonWriter& end_array();
  JsonWriter& key(std::string_view name) { return string(name); }

  JsonWriter& null();
  JsonWriter& boolean(bool value);
  JsonWriter& integer(std::int64_t value);
  JsonWriter& number(double value);  // NaN and infinities become null.
  JsonWriter& string(std::string_view text);
  JsonWriter& microseconds(WideDuration time);
  JsonWriter& raw(std::string_view valid_json);

  // Starts a new line before the next value, so that line tools can read a large file.
  JsonWriter& break_line();

  // Hands what is buffered to the output. After a whole value, another may then begin.
  void flush();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opscope
