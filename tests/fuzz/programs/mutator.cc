#include "fuzz/programs/mutator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "base/text/text.h"
#include "import/wire.h"

namespace opscope::fuzz {
namespace {

constexpr int kDeepestMessage = 12;

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2 };

bool looks_like_text(std::string_view bytes) {
  return std::ranges::all_of(
      bytes, [](char c) { return static_cast<std::uint8_t>(c) >= ' ' || is_space(c); });
}

bool is_in_number(char c) { return is_digit(c) || c == '.' || c == '-'; }

// The stretch around `at` whose characters all pass, as a start and a length.
template <class Passes>
std::pair<size_t, size_t> stretch_around(std::string_view text, size_t at, Passes passes) {
  size_t end = at;
  while (at > 0 && passes(text[at - 1])) --at;
  while (end < text.size() && passes(text[end])) ++end;
  return {at, end - at};
}

}  // namespace

struct Mutator::Field {
  std::uint64_t key = 0;
  std::uint64_t number = 0;
  std::string bytes;
  std::vector<Field> fields;  // In place of `bytes`, if those are a message.
};

bool Mutator::parse(std::string_view message, int depth, std::vector<Field>& fields) {
  if (depth > kDeepestMessage || looks_like_text(message)) return false;
  WireReader reader(message);
  while (reader.next()) {
    Field& field = fields.emplace_back(Field{reader.key(), reader.unsigned_value()});
    if (field.key % 8 != kBytes || parse(reader.bytes(), depth + 1, field.fields)) continue;
    field.fields.clear();
    field.bytes = reader.bytes();
  }
  return !reader.damaged();
}

std::string Mutator::encode(const std::vector<Field>& fields) {
  std::string message;
  for (const Field& field : fields) {
    protozero::add_varint_to_buffer(&message, field.key);
    if (field.key % 8 == kVarint) {
      protozero::add_varint_to_buffer(&message, field.number);
    } else if (field.key % 8 == kBytes) {
      const std::string content = field.bytes + encode(field.fields);
      protozero::add_varint_to_buffer(&message, content.size());
      message += content;
    } else {
      message.append(reinterpret_cast<const char*>(&field.number),
                     field.key % 8 == kFixed64 ? 8 : 4);
    }
  }
  return message;
}

std::string Mutator::mutate(std::string_view input) {
  if (std::vector<Field> message; parse(input, 0, message)) {
    for (size_t changes = 1 + below(3); changes > 0 && !message.empty(); --changes) {
      mutate_message(message);
    }
    return encode(message);
  }
  std::string changed(input);
  const bool is_text = std::ranges::count(input, '\0') * 16 <= std::ssize(input);
  for (size_t changes = 1 + below(3); changes > 0 && !changed.empty(); --changes) {
    changed = is_text ? mutate_text(std::move(changed)) : mutate_record(std::move(changed));
  }
  return changed;
}

void Mutator::mutate_message(std::vector<Field>& message) {
  struct Place {
    std::vector<Field>* list;
    size_t index;
    Field& field() const { return (*list)[index]; }
  };
  std::vector<Place> places;
  for (size_t i = 0; i < message.size(); ++i) places.push_back({&message, i});
  for (size_t next = 0; next < places.size(); ++next) {
    std::vector<Field>& inner = places[next].field().fields;
    for (size_t i = 0; i < inner.size(); ++i) places.push_back({&inner, i});
  }
  const Place place = places[below(places.size())];
  Field& field = place.field();
  // One of the same kind, so that ids and names come to refer to each other.
  std::erase_if(places, [&](const Place& each) {
    return each.field().key != field.key &&
           (field.key % 8 != kBytes || field.bytes.empty() || each.field().bytes.empty());
  });
  Field other = places[below(places.size())].field();

  const auto position = place.list->begin() + static_cast<std::ptrdiff_t>(place.index);
  const size_t choice = below(field.fields.empty() ? 12 : 4);
  if (choice == 0) {
    place.list->erase(position);
  } else if (choice == 1) {
    place.list->insert(position, other);
  } else if (choice == 2) {
    place.list->insert(position, 1 + below(4), Field(field));
  } else if (choice == 3) {
    place.list->insert(position, {varint_field(1 + below(17)), near_or_extreme(0)});
  } else {
    mutate_value(field, other);
  }
}

void Mutator::mutate_value(Field& field, const Field& other) {
  if (below(4) == 0) {
    field.number = other.number;
    field.bytes = other.bytes;
  } else if (field.key % 8 == kFixed64) {
    constexpr std::array kDoubles{0.0, -1.0, 0.5, 1e19, 1e308, 5e-324, HUGE_VAL, double{NAN}};
    field.number = std::bit_cast<std::uint64_t>(kDoubles[below(kDoubles.size())]);
  } else if (field.key % 8 != kBytes) {
    field.number = near_or_extreme(field.number);
  } else if (field.bytes.empty() || (looks_like_text(field.bytes) && below(2) == 0)) {
    field.bytes = any_word();
  } else if (looks_like_text(field.bytes)) {
    field.bytes = mutate_text(field.bytes);
  } else if (below(2) == 0) {
    field.bytes = mutate_record(field.bytes);
  } else {
    // Packed numbers.
    std::string number;
    protozero::add_varint_to_buffer(&number, near_or_extreme(2));
    field.bytes.replace(below(field.bytes.size()), below(2), number);
  }
}

std::string Mutator::mutate_text(std::string text) {
  const size_t at = below(text.size());
  const size_t choice = below(10);
  if (const size_t digit = text.find_first_of("0123456789", at);
      choice < 5 && digit != std::string::npos) {
    const auto [start, size] = stretch_around(text, digit, is_in_number);
    return text.replace(start, size, any_number_text(text.substr(start, size)));
  }
  if (choice < 8) {
    const bool takes_phrase = below(2) == 0;
    const auto passes = [&](char c) { return takes_phrase ? c != '"' && c != '\n' : is_word(c); };
    const auto [start, size] = stretch_around(text, at, passes);
    const auto [other, other_size] = stretch_around(text, below(text.size()), passes);
    return text.replace(start, size, below(3) == 0 ? text.substr(other, other_size) : any_word());
  }
  const auto [start, size] = stretch_around(text, at, [](char c) { return c != '\n'; });
  if (choice == 8) return text.erase(start, size + 1);
  const std::string line = text.substr(start, size) + '\n';
  return text.insert(text.rfind('\n', below(text.size())) + 1, line);
}

std::string Mutator::mutate_record(std::string bytes) {
  const size_t width = below(2) == 0 ? 4 : 8;
  if (bytes.size() < width) return bytes;
  char* const place = &bytes[below(bytes.size() - width + 1)];
  std::uint64_t value = 0;
  std::memcpy(&value, place, width);
  value = near_or_extreme(value);
  std::memcpy(place, &value, width);
  return bytes;
}

std::uint64_t Mutator::near_or_extreme(std::uint64_t value) {
  // Where a type, or a limit of ours, ends.
  constexpr std::array kEdges{31, 32, 49, 50, 53, 60, 61, 62, 63, 63};
  const std::uint64_t edge = (std::uint64_t{1} << kEdges[below(kEdges.size())]) - below(3);
  const std::array choices{value + below(9) - 4,
                           value + below(9) - 4,
                           value * 10,
                           value / 2,
                           std::uint64_t{below(66)} - 2,
                           std::uint64_t{1} << below(64),
                           edge,
                           edge,
                           0 - edge};
  return choices[below(choices.size())];
}

std::string Mutator::any_number_text(std::string_view old) {
  // 2^61 picoseconds, the longest time, are just over the first in microseconds.
  constexpr std::array kOdd{"2305843009213",
                            "-2305843009000",
                            "1e308",
                            "-1e308",
                            "1e-320",
                            "1e19",
                            "1e999",
                            "0.5",
                            "nan",
                            "inf",
                            "18446744073709551615"};
  if (below(5) == 0) return kOdd[below(kOdd.size())];
  const auto value = static_cast<std::uint64_t>(parse_number<std::int64_t>(old).value_or(0));
  return std::to_string(static_cast<std::int64_t>(near_or_extreme(value)));
}

std::string Mutator::any_word() { return words_.empty() ? "" : words_[below(words_.size())]; }

}  // namespace opscope::fuzz
