#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opscope {

bool is_valid_utf8(std::string_view text);

// Each byte that is not part of a character becomes U+FFFD.
std::string to_valid_utf8(std::string_view text);

void append_utf8(std::string& text, std::int32_t code_point);

// Spells out control characters as escapes, so that a name cannot drive a terminal.
std::string printable(std::string_view text);

// The same for a JSON string, where the escapes stand for the characters. It becomes valid UTF-8.
std::string with_json_escapes(std::string_view json);

// Terminal columns taken by printable text.
int display_width(std::string_view text);

// Fits printable text into `width` columns by dropping its middle.
std::string elide(std::string_view text, int width);

}  // namespace opscope
