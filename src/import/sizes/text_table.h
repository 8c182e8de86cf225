#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

struct TextRow {
  std::int64_t line = 0;
  std::vector<std::string> cells;  // Trimmed, and with no empty ones at the end.
};

// Splits a table as people save them, finding its separator: CSV with commas, semicolons, tabs or
// bars, columns between spaces, or a printed list. Empty rows and comments are left out.
// Errors give the cause alone.
std::vector<TextRow> split_text_table(std::string_view text);

}  // namespace opscope
