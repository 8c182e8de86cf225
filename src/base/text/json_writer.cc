#include "base/text/json_writer.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <new>

#include "base/text/unicode.h"

namespace opscope {

// RapidJSON writes through whatever its allocator returns, null included.
// NOLINTNEXTLINE(misc-use-internal-linkage): GCC wants the linkage of State, which holds it.
struct CheckedAllocator : rapidjson::CrtAllocator {
  // NOLINTNEXTLINE(*-identifier-naming, *-shadowing-base-method): RapidJSON's name.
  void* Realloc(void* block, size_t size, size_t new_size) {
    void* const moved = CrtAllocator::Realloc(block, size, new_size);
    if (moved == nullptr && new_size > 0) throw std::bad_alloc();
    return moved;
  }
};

using JsonBuffer = rapidjson::GenericStringBuffer<rapidjson::UTF8<>, CheckedAllocator>;
using RapidWriter =
    rapidjson::Writer<JsonBuffer, rapidjson::UTF8<>, rapidjson::UTF8<>, CheckedAllocator>;

namespace {

constexpr size_t kFlushBytes = 1 << 17;

bool needs_no_escape(std::string_view text) {
  return std::ranges::all_of(text,
                             [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

}  // namespace

std::string_view write_microseconds(WideDuration time,
                                    std::array<char, kMostMicrosecondsChars>& room) {
  constexpr int kPicosPerMicro = 1'000'000;
  constexpr int kFractionChars = 7;
  char* end = room.data();
  if (time < Duration::zero()) *end++ = '-';
  const Int128 picos = std::chrono::abs(time).count();
  end = std::to_chars(end, room.end() - kFractionChars,
                      static_cast<std::uint64_t>(picos / kPicosPerMicro))
            .ptr;
  if (const int fraction = static_cast<int>(picos % kPicosPerMicro); fraction != 0) {
    // The point takes the place of the leading 1, which keeps the zeros after it.
    std::to_chars(end, end + kFractionChars, kPicosPerMicro + fraction);
    *end = '.';
    end += kFractionChars;
    while (end[-1] == '0') --end;
  }
  return {room.data(), end};
}

struct JsonWriter::State {
  explicit State(Output& destination) : output(destination) {}

  // Writes the comma or colon alone: RapidJSON would copy the value byte by byte.
  void begin_raw_value() { writer.RawValue("", 0, rapidjson::kStringType); }

  Output& output;
  JsonBuffer buffer;
  RapidWriter writer{buffer};
};

JsonWriter::JsonWriter(Output& output) : state_(std::make_unique<State>(output)) {}
JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::begin_object() {
  state_->writer.StartObject();
  return *this;
}

JsonWriter& JsonWriter::end_object() {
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
  if (needs_no_escape(text)) {
    state_->begin_raw_value();
    char* const copy = state_->buffer.Push(text.size() + 2);
    copy[0] = copy[text.copy(copy + 1, text.size()) + 1] = '"';
    return *this;
  }
  // JSON may hold the other control characters as they are, but it is printed to terminals too.
  JsonBuffer quoted;
  RapidWriter(quoted).String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  return raw(with_json_escapes({quoted.GetString(), quoted.GetSize()}));
}

JsonWriter& JsonWriter::microseconds(WideDuration time) {
  std::array<char, kMostMicrosecondsChars> room{};
  return raw(write_microseconds(time, room));
}

JsonWriter& JsonWriter::raw(std::string_view valid_json) {
  state_->begin_raw_value();
  if (valid_json.size() < kFlushBytes) {
    valid_json.copy(state_->buffer.Push(valid_json.size()), valid_json.size());
  } else {
    flush();
    state_->output.write(valid_json);
  }
  return *this;
}

JsonWriter& JsonWriter::break_line() {
  state_->buffer.Put('\n');
  return *this;
}

void JsonWriter::flush() {
  state_->output.write({state_->buffer.GetString(), state_->buffer.GetSize()});
  state_->buffer.Clear();
  if (state_->writer.IsComplete()) state_->writer.Reset(state_->buffer);
}

}  // namespace opscope
