#include "base/text/unicode.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

namespace opscope {
namespace {

constexpr std::int32_t kInvalid = -1;
constexpr std::string_view kReplacement = "\uFFFD";

struct Character {
  std::int32_t code_point;
  std::string_view bytes;

  int width() const { return code_point == kInvalid ? 1 : utf8proc_charwidth(code_point); }
};

Character take_character(std::string_view& text) {
  std::int32_t code_point = kInvalid;
  const auto length = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  const Character character =
      length > 0 ? Character{code_point, text.substr(0, static_cast<size_t>(length))}
                 : Character{kInvalid, text.substr(0, 1)};
  text.remove_prefix(character.bytes.size());
  return character;
}

bool is_control(std::int32_t code_point) {
  const bool is_direction_mark =
      code_point == 0x061C || code_point == 0x200E || code_point == 0x200F;
  const bool breaks_or_reorders = (code_point >= 0x2028 && code_point <= 0x202E) ||
                                  (code_point >= 0x2066 && code_point <= 0x2069);
  return is_direction_mark || breaks_or_reorders ||
         utf8proc_category(code_point) == UTF8PROC_CATEGORY_CC;
}

}  // namespace

bool is_valid_utf8(std::string_view text) {
  char all_bits = 0;
  for (const char c : text) all_bits = static_cast<char>(all_bits | c);
  if ((all_bits & 0x80) == 0) return true;
  while (!text.empty()) {
    if (take_character(text).code_point == kInvalid) return false;
  }
  return true;
}

std::string to_valid_utf8(std::string_view text) {
  if (is_valid_utf8(text)) return std::string(text);
  std::string valid;
  while (!text.empty()) {
    const Character character = take_character(text);
    valid += character.code_point == kInvalid ? kReplacement : character.bytes;
  }
  return valid;
}

void append_utf8(std::string& text, std::int32_t code_point) {
  if (!utf8proc_codepoint_valid(code_point)) {
    text += kReplacement;
    return;
  }
  std::array<std::uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code_point, bytes.data()));
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto [code_point, bytes] = take_character(text);
    if (code_point == kInvalid) {
      shown += kReplacement;
    } else if (code_point == '\n') {
      shown += "\\n";
    } else if (!is_control(code_point)) {
      shown += bytes;
    } else if (code_point < 0x100) {
      shown += fmt::format("\\x{:02x}", code_point);
    } else {
      shown += fmt::format("\\u{:04x}", code_point);
    }
  }
  return shown;
}

std::string with_json_escapes(std::string_view json) {
  const auto* const unusual = std::ranges::find_if(json, [](char c) { return c < ' ' || c > '~'; });
  std::string escaped(json.begin(), unusual);
  json.remove_prefix(escaped.size());
  while (!json.empty()) {
    const auto [code_point, bytes] = take_character(json);
    if (code_point != kInvalid && is_control(code_point)) {
      escaped += fmt::format("\\u{:04X}", code_point);
    } else {
      escaped += code_point == kInvalid ? kReplacement : bytes;
    }
  }
  return escaped;
}

int display_width(std::string_view text) {
  int width = 0;
  while (!text.empty()) width += take_character(text).width();
  return width;
}

std::string elide(std::string_view text, int width) {
  if (display_width(text) <= width) return std::string(text);
  std::vector<Character> characters;
  for (std::string_view rest = text; !rest.empty();) characters.push_back(take_character(rest));

  // The end of a scoped name says the most, so it gets the larger part.
  int room = std::max(width - 1, 0);
  int head_room = room * 2 / 5;
  size_t head_bytes = 0;
  for (auto at = characters.begin(); at->width() <= head_room; ++at) {
    head_room -= at->width();
    room -= at->width();
    head_bytes += at->bytes.size();
  }
  size_t tail_bytes = 0;
  for (auto at = characters.rbegin(); at != characters.rend() && at->width() <= room; ++at) {
    room -= at->width();
    tail_bytes += at->bytes.size();
  }
  return fmt::format("{}…{}", text.substr(0, head_bytes), text.substr(text.size() - tail_bytes));
}

}  // namespace opscope
