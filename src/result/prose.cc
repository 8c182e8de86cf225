#include "result/prose.h"

#include <algorithm>

#include "base/text/text.h"

namespace opscope {

std::vector<ProseLine> prose_lines(std::string_view text) {
  std::vector<ProseLine> lines;
  size_t margin = std::string_view::npos;
  for (const std::string_view line : split(text, "\n")) {
    if (trim(line).empty()) continue;
    lines.push_back({line, line.starts_with(' ')});
    if (lines.back().is_code) margin = std::min(margin, line.find_first_not_of(' '));
  }
  for (ProseLine& line : lines) {
    if (line.is_code) line.text.remove_prefix(margin);
  }
  return lines;
}

}  // namespace opscope
