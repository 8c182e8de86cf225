#include "result/text_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/text.h"
#include "base/text/unicode.h"

namespace opscope {
namespace {

constexpr int kGap = 2;
constexpr int kWideBar = 20;
constexpr int kNarrowBar = 10;
// Names are worth more than optional columns until they are this wide, and unreadable below that.
constexpr int kComfortableText = 44;
constexpr int kNarrowestText = 16;

using Band = std::vector<size_t>;

int natural_width(const Grid::Column& column, bool has_headings) {
  if (column.is_bar()) return has_headings ? kNarrowBar : kWideBar;
  int width = display_width(column.heading);
  for (const std::string& cell : column.cells) width = std::max(width, display_width(cell));
  return width;
}

int line_width(const Grid& grid, const std::vector<int>& widths, int text_limit) {
  int total = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    total += kGap + (grid.columns[i].is_text ? std::min(widths[i], text_limit) : widths[i]);
  }
  return total;
}

// Drops the columns that may give way until the rest fit. Returns the others' natural widths.
std::vector<int> drop_columns(Grid& grid, int width) {
  std::vector<int> widths;
  widths.reserve(grid.columns.size());
  for (const Grid::Column& column : grid.columns) {
    widths.push_back(natural_width(column, grid.has_headings()));
  }
  const auto drop = [&](ViewColumn::Show show, int text_limit) {
    for (size_t i = widths.size(); i-- > 0 && line_width(grid, widths, text_limit) > width;) {
      if (grid.columns[i].show != show || widths.size() == 1) continue;
      grid.columns.erase(grid.columns.begin() + static_cast<std::ptrdiff_t>(i));
      widths.erase(widths.begin() + static_cast<std::ptrdiff_t>(i));
    }
  };
  drop(ViewColumn::Show::kIfRoom, kComfortableText);
  drop(ViewColumn::Show::kAsBar, kComfortableText / 2);
  return widths;
}

// Narrows the widest texts until a line fits, or if none can, to what suits several bands.
void narrow_texts(const Grid& grid, std::vector<int>& widths, int width) {
  int limit = width;
  while (limit > kNarrowestText && line_width(grid, widths, limit) > width) --limit;
  if (line_width(grid, widths, limit) > width) {
    limit = std::clamp((width / 2) - kGap, kNarrowestText / 2, kComfortableText);
  }
  for (size_t i = 0; i < widths.size(); ++i) {
    if (grid.columns[i].is_text) widths[i] = std::min(widths[i], limit);
  }
}

// Columns that do not fit side by side go on below, where the first is repeated to name the rows.
std::vector<Band> split_into_bands(const std::vector<int>& widths, int width) {
  std::vector<Band> bands{{0}};
  int used = kGap + widths.front();
  for (size_t i = 1; i < widths.size(); ++i) {
    if (used + kGap + widths[i] > width && bands.back().size() > 1) {
      bands.push_back({0});
      used = kGap + widths.front();
    }
    bands.back().push_back(i);
    used += kGap + widths[i];
  }
  return bands;
}

std::string bar(double share, int width, Paint paint) {
  const auto filled = static_cast<int>(std::lround(share * width));
  std::string full;
  std::string empty;
  for (int i = 0; i < width; ++i) (i < filled ? full : empty) += i < filled ? "█" : "░";
  return paint("36", full) + paint.quiet(empty);
}

std::string aligned(std::string_view text, int width, bool to_left) {
  const std::string fitted = elide(text, width);
  const std::string padding(static_cast<size_t>(std::max(0, width - display_width(fitted))), ' ');
  return to_left ? fitted + padding : padding + fitted;
}

std::string draw_band(const Grid& grid, const Band& band, const std::vector<int>& widths,
                      Paint paint) {
  const auto line = [&](auto cell_of) {
    std::string text;
    for (const size_t i : band) {
      text.append(kGap, ' ').append(cell_of(grid.columns[i], widths[i]));
    }
    text.erase(text.find_last_not_of(' ') + 1);
    return text;
  };
  std::string text;
  if (grid.has_headings()) {
    text += paint.quiet(line([](const Grid::Column& column, int room) {
      return aligned(column.heading, room, column.is_text);
    })) + "\n";
  }
  for (size_t row = 0; row < grid.rows; ++row) {
    text += line([&](const Grid::Column& column, int room) {
              return column.is_bar() ? bar(column.bar_shares[row], room, paint)
                                     : aligned(column.cells[row], room, column.is_text);
            }) +
            "\n";
  }
  return text;
}

}  // namespace

std::string Paint::operator()(std::string_view codes, std::string_view text) const {
  if (!enabled || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", codes, text);
}

std::string draw_grid(Grid grid, int width, Paint paint) {
  if (grid.columns.empty()) return "";
  std::vector<int> widths = drop_columns(grid, width);
  narrow_texts(grid, widths, width);
  std::vector<std::string> bands;
  for (const Band& band : split_into_bands(widths, width)) {
    bands.push_back(draw_band(grid, band, widths, paint));
  }
  return join(bands, "\n");
}

}  // namespace opscope
