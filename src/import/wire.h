#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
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
    if (!take_varint(key_) || key_ < varint_field(1)) return stop();
    if ((key_ & 7) == 0) return take_varint(value_) || stop();
    if ((key_ & 7) == 1) return take_fixed(8);
    if ((key_ & 7) == 5) return take_fixed(4);
    std::uint64_t size = 0;
    if ((key_ & 7) != 2 || !take_varint(size)) return stop();
    take(size);
    return true;
  }

  // Skips to the next field with this key.
  [[gnu::always_inline]] bool next(std::uint64_t key) {
    while (next()) {
      if (key_ == key) return true;
    }
    return false;
  }

  std::uint64_t key() const { return key_; }
  std::uint64_t unsigned_value() const { return value_; }
  std::int64_t signed_value() const { return static_cast<std::int64_t>(value_); }
  std::string_view bytes() const { return bytes_; }

  // The current field is cut short, or reading stopped at bytes that are no field.
  bool damaged() const { return damaged_; }
  const char* field_start() const { return field_start_; }

 private:
  static_assert(std::endian::native == std::endian::little);

  // Not protozero's, whose call for a long value keeps this reader out of registers.
  [[gnu::always_inline]] bool take_varint(std::uint64_t& value) {
    if (at_ != end_ && static_cast<signed char>(*at_) >= 0) [[likely]] {
      value = static_cast<unsigned char>(*at_++);
      return true;
    }
    value = 0;
    int shift = 0;
    if (end_ - at_ >= 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, at_, 8);
      const std::uint64_t last_bytes = ~word & 0x8080808080808080;
      value = without_top_bits(word & (last_bytes ^ (last_bytes - 1)));
      if (last_bytes != 0) {
        at_ += (std::countr_zero(last_bytes) / 8) + 1;
        return true;
      }
      at_ += 8;
      shift = 56;
    }
    for (; at_ != end_ && shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(*at_++);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  // The low seven bits of each byte, closed up.
  static constexpr std::uint64_t without_top_bits(std::uint64_t word) {
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
  }

  [[gnu::always_inline]] void take(std::uint64_t size) {
    if (const auto left = static_cast<std::uint64_t>(end_ - at_); size > left) {
      size = left;
      damaged_ = true;
    }
    bytes_ = {at_, size};
    at_ += size;
  }

  [[gnu::always_inline]] bool take_fixed(std::size_t size) {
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

// Tells a text field from a message in the same place.
inline bool is_name(std::string_view text) {
  return !text.empty() &&
         std::ranges::none_of(text, [](char c) { return static_cast<std::uint8_t>(c) < 0x20; });
}

}  // namespace opscope
