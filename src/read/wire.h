#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <protozero/exception.hpp>
#include <protozero/varint.hpp>
#include <string_view>

namespace opscope {

// A field's number and wire type together, so that a field of the wrong type is just unknown.
constexpr std::uint64_t varint_field(std::uint64_t number) { return number << 3; }
constexpr std::uint64_t double_field(std::uint64_t number) { return number << 3 | 1; }
constexpr std::uint64_t bytes_field(std::uint64_t number) { return number << 3 | 2; }

// Walks one protobuf message. Unlike protozero's own reader, it still gives the part that is there
// of a field that a cut file ends in, which is where most of such a file's events are.
class WireReader {
 public:
  explicit WireReader(std::string_view message)
      : at_(message.data()), end_(message.data() + message.size()), field_start_(at_) {}

  // False at the end, or at bytes that are no field.
  [[gnu::always_inline]] bool next() {
    if (at_ == end_) return false;
    field_start_ = at_;
    try {
      key_ = protozero::decode_varint(&at_, end_);
      if (key_ < varint_field(1)) return stop();
      switch (key_ & 7) {
        case 0:
          value_ = protozero::decode_varint(&at_, end_);
          return true;
        case 1:
          return take_fixed(8);
        case 2:
          take(protozero::decode_varint(&at_, end_));
          return true;
        case 5:
          return take_fixed(4);
        default:
          return stop();
      }
    } catch (const protozero::exception&) {
      return stop();
    }
  }

  // Skips to the next field with this key.
  bool next(std::uint64_t key) {
    while (next()) {
      if (key_ == key) return true;
    }
    return false;
  }

  std::uint64_t key() const { return key_; }
  std::uint64_t unsigned_value() const { return value_; }
  std::int64_t signed_value() const { return static_cast<std::int64_t>(value_); }
  double double_value() const { return std::bit_cast<double>(value_); }
  std::string_view bytes() const { return bytes_; }

  // The current field is cut short, or reading stopped at bytes that are no field.
  bool damaged() const { return damaged_; }
  const char* field_start() const { return field_start_; }

 private:
  void take(std::uint64_t size) {
    if (const auto left = static_cast<std::uint64_t>(end_ - at_); size > left) {
      size = left;
      damaged_ = true;
    }
    bytes_ = {at_, size};
    at_ += size;
  }

  bool take_fixed(std::size_t size) {
    static_assert(std::endian::native == std::endian::little);
    take(size);
    if (damaged_) return false;
    value_ = 0;
    std::memcpy(&value_, bytes_.data(), size);
    return true;
  }

  bool stop() {
    at_ = end_;
    damaged_ = true;
    return false;
  }

  const char* at_;
  const char* end_;
  const char* field_start_;
  std::uint64_t key_ = 0;
  std::uint64_t value_ = 0;
  std::string_view bytes_;
  bool damaged_ = false;
};

// A message's first such field; empty or zero when it has none.
inline std::string_view bytes_in(std::string_view message, std::uint64_t number) {
  WireReader reader(message);
  return reader.next(bytes_field(number)) ? reader.bytes() : std::string_view();
}

inline std::uint64_t varint_in(std::string_view message, std::uint64_t number) {
  WireReader reader(message);
  return reader.next(varint_field(number)) ? reader.unsigned_value() : 0;
}

}  // namespace opscope
