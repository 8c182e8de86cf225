#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "result/result.h"

namespace opscope {

// A view's cells as printable text, before any format lays them out.
struct Grid {
  struct Column {
    std::string heading;
    ViewColumn::Show show = ViewColumn::Show::kAlways;
    bool is_text = false;
    std::vector<std::string> cells;
    std::vector<double> bar_shares;  // Instead of cells.

    bool is_bar() const { return show == ViewColumn::Show::kAsBar; }
  };

  std::vector<Column> columns;
  std::size_t rows = 0;
  std::size_t rows_left_out = 0;

  bool has_headings() const;
};

// `top` is the user's choice, and `fallback` the format's.
std::size_t rows_to_show(const TableView& view, std::optional<std::size_t> top,
                         std::size_t fallback);

Grid make_grid(const Table& table, const TableView& view, std::size_t most_rows);

}  // namespace opscope
