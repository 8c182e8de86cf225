#include "features/memory/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text/units.h"

namespace opscope {
namespace {

// With its labels, it fits 80 columns.
constexpr size_t kColumns = 64;
constexpr int kRows = 5;
constexpr std::array kBlocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
constexpr int kEighths = 8;

using Heights = std::array<std::int64_t, kColumns>;

Heights heights_of(const MemoryHistory::Parts& history, WideDuration start, WideDuration length) {
  Heights heights{};
  size_t column = 0;
  std::int64_t level = history.in_order.front().first_bytes;
  for (const MemoryHistory::Part& part : history.in_order) {
    for (const MemoryHistory::Change& change : part.changes) {
      const double across = std::clamp(share(part.offset + change.time - start, length), 0.0, 1.0);
      const size_t own = std::min(static_cast<size_t>(across * kColumns), kColumns - 1);
      while (column < own) heights[++column] = level;
      level = change.in_use_bytes;
      heights[column] = std::max(heights[column], level);
    }
  }
  return heights;
}

}  // namespace

std::string draw_usage(const MemoryHistory::Parts& history) {
  const MemoryHistory::Part& first = history.in_order.front();
  const MemoryHistory::Part& last = history.in_order.back();
  const WideDuration start = first.offset + first.changes.front().time;
  const WideDuration end = last.offset + last.changes.back().time;
  if (end <= start) return "";
  const Heights heights = heights_of(history, start, end - start);
  const auto top = static_cast<double>(std::max<std::int64_t>(std::ranges::max(heights), 1));
  std::string chart;
  for (int row = kRows - 1; row >= 0; --row) {
    const std::string bottom = row == 0 ? "0" : "";
    chart += fmt::format("  {:>9} │", row == kRows - 1 ? format_bytes(top) : bottom);
    for (const std::int64_t height : heights) {
      const auto eighths =
          static_cast<int>(std::ceil(static_cast<double>(height) / top * kRows * kEighths));
      chart += kBlocks[static_cast<size_t>(std::clamp(eighths - row * kEighths, 0, kEighths))];
    }
    chart.erase(chart.find_last_not_of(' ') + 1).append("\n");
  }
  return chart + fmt::format("  {:>9}  {:<{}}{:>{}}", "", format_duration(start), kColumns / 2,
                             format_duration(end), kColumns / 2);
}

}  // namespace opscope
