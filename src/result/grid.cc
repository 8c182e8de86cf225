#include "result/grid.h"

#include <algorithm>

#include "base/unicode.h"

namespace opscope {
namespace {

using Show = ViewColumn::Show;
using Rows = std::vector<const Row*>;

Rows rows_in_view(const Table& table, const TableView& view) {
  Rows rows;
  const bool filters = !view.where_column.empty();
  const size_t column = filters ? table.schema.index_of(view.where_column) : 0;
  const Cell wanted = view.where_value;
  for (const Row& row : table.rows) {
    if (!filters || row[column] == wanted) rows.push_back(&row);
  }
  return rows;
}

bool says_nothing(const Rows& rows, size_t column, Show show) {
  return std::ranges::all_of(rows, [&](const Row* row) {
    const Cell& cell = (*row)[column];
    if (show == Show::kIfVaries) return cell == (*rows.front())[column];
    return cell.is_null() || (show == Show::kIfNotZero && cell.number() == 0.0);
  });
}

// A share fills its part of the bar; other units are drawn against the largest value.
std::vector<double> bar_shares(const Rows& rows, size_t column, Unit unit) {
  std::vector<double> shares;
  for (const Row* row : rows) shares.push_back(std::max((*row)[column].number().value_or(0), 0.0));
  const double whole = unit == Unit::kShare ? 1 : std::ranges::max(shares);
  for (double& value : shares) value = whole > 0 ? std::min(value / whole, 1.0) : 0;
  return shares;
}

std::string indentation(const Table& table, const Row& row) {
  constexpr double kDeepest = 24;
  const double depth = row[table.schema.index_of("depth")].number().value_or(0);
  return depth < 1 ? ""
                   : std::string(static_cast<size_t>(std::min(depth, kDeepest)) - 1, ' ') + "└ ";
}

}  // namespace

bool Grid::has_headings() const {
  return std::ranges::any_of(columns, [](const Column& column) { return !column.heading.empty(); });
}

Grid make_grid(const Table& table, const TableView& view, size_t most_rows) {
  const Rows all = rows_in_view(table, view);
  Rows shown = all;
  shown.resize(std::min(all.size(), most_rows));
  Grid grid{.rows = shown.size(), .rows_left_out = all.size() - shown.size()};
  if (shown.empty()) return grid;

  for (const ViewColumn& wanted : view.columns) {
    const size_t index = table.schema.index_of(wanted.name);
    const Unit unit = table.schema.columns[index].unit;
    if (says_nothing(wanted.show == Show::kIfVaries ? all : shown, index, wanted.show)) continue;
    Grid::Column column{.heading = printable(wanted.heading), .show = wanted.show};
    column.is_text = unit == Unit::kText || unit == Unit::kFlag;
    if (column.is_bar()) {
      column.bar_shares = bar_shares(shown, index, unit);
    } else {
      for (const Row* row : shown) {
        column.cells.push_back((wanted.show == Show::kAsTree ? indentation(table, *row) : "") +
                               printable(format_cell((*row)[index], unit)));
      }
    }
    grid.columns.push_back(std::move(column));
  }
  return grid;
}

}  // namespace opscope
