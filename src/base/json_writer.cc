#include "base/json_writer.h"

#include <fmt/format.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <cmath>
#include <iterator>

#include "base/unicode.h"

namespace opscope {

struct JsonWriter::State {
  explicit State(Output& destination) : output(destination) {}

  Output& output;
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer{buffer};
};

JsonWriter::JsonWriter(Output& output) : state_(std::make_unique<State>(output)) {}
JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::begin_object() {
  state_->writer.StartObject();
  return *this;
}

JsonWriter& JsonWriter::end_object() {
  constexpr size_t kFlushBytes = 1 << 18;
  state_->writer.EndObject();
  if (state_->buffer.GetSize() > kFlushBytes) flush();
  return *this;
}

JsonWriter& JsonWriter::begin_array() {
  state_->writer.StartArray();
  return *this;
}

JsonWriter& JsonWriter::end_array() {
  state_->writer.EndArray();
  return *this;
}

JsonWriter& JsonWriter::null() {
  state_->writer.Null();
  return *this;
}

JsonWriter& JsonWriter::boolean(bool value) {
  state_->writer.Bool(value);
  return *this;
}

JsonWriter& JsonWriter::integer(std::int64_t value) {
  state_->writer.Int64(value);
  return *this;
}

JsonWriter& JsonWriter::number(double value) {
  if (!std::isfinite(value)) return null();
  state_->writer.Double(value);
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  std::string repaired;
  if (!is_valid_utf8(text)) text = repaired = to_valid_utf8(text);
  state_->writer.String(text.empty() ? "" : text.data(),
                        static_cast<rapidjson::SizeType>(text.size()));
  return *this;
}

JsonWriter& JsonWriter::microseconds(WideDuration time) {
  constexpr int kPicosPerMicro = 1'000'000;
  fmt::memory_buffer text;
  if (time < Duration::zero()) text.push_back('-');
  const Int128 picos = std::chrono::abs(time).count();
  text.append(fmt::format_int(static_cast<std::uint64_t>(picos / kPicosPerMicro)).str());
  if (const int fraction = static_cast<int>(picos % kPicosPerMicro); fraction != 0) {
    fmt::format_to(std::back_inserter(text), ".{:06}", fraction);
    while (text[text.size() - 1] == '0') text.resize(text.size() - 1);
  }
  return raw({text.data(), text.size()});
}

JsonWriter& JsonWriter::raw(std::string_view valid_json) {
  state_->writer.RawValue(valid_json.data(), valid_json.size(), rapidjson::kObjectType);
  return *this;
}

JsonWriter& JsonWriter::break_line() {
  state_->buffer.Put('\n');
  return *this;
}

void JsonWriter::flush() {
  state_->output.write({state_->buffer.GetString(), state_->buffer.GetSize()});
  state_->buffer.Clear();
}

}  // namespace opscope
