#include "result/grid.h"

#include <algorithm>
#include <cmath>

#include "base/text/unicode.h"

namespace opscope {
namespace {

using Show = ViewColumn::Show;
using Rows = std::vector<const Row*>;

Rows rows_in_view(const Table& table, const TableView& view) {
  Rows rows;
  for (const Row& row : table.rows) {
    if (view.shows(table.schema, row)) rows.push_back(&row);
  }
  return rows;
}

bool says_nothing(const Rows& rows, size_t column, Show show) {
  if (show == Show::kEvenIfEmpty) return false;
  return std::ranges::all_of(rows, [&](const Row* row) {
    const Cell& cell = (*row)[column];
    if (show == Show::kIfVaries) return cell == (*rows.front())[column];
    return cell.is_null() || (show == Show::kIfNotZero && cell.number() == 0.0);
  });
}

// A share fills its part of the bar; other units are drawn against the largest value.
std::vector<double> bar_shares(const Rows& rows, size_t column, Unit unit) {
  std::vector<double> shares;
  for (const Row* row : rows) {
    const double value = (*row)[column].number().value_or(0);
    shares.push_back(std::isfinite(value) && value > 0 ? value : 0);
  }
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

Unit unit_in(const TableSchema& schema, const Row& row, size_t column) {
  const Unit unit = schema.columns[column].unit;
  if (unit != Unit::kVaries) return unit;
  const auto named = std::ranges::find(schema.columns, "unit", &Column::name);
  if (named == schema.columns.end()) return unit;
  const Cell& name = row[static_cast<size_t>(named - schema.columns.begin())];
  for (const Unit each : {Unit::kCount, Unit::kMicroseconds, Unit::kBytes, Unit::kShare}) {
    if (name == Cell(name_of(each))) return each;
  }
  return unit;
}

std::string cell_text(const Table& table, const Row& row, size_t column, const ViewColumn& view) {
  const Unit unit = unit_in(table.schema, row, column);
  const auto format = view.is_change ? format_change : format_cell;
  return (view.show == Show::kAsTree ? indentation(table, row) : "") +
         printable(format(row[column], unit));
}

}  // namespace

size_t rows_to_show(const TableView& view, std::optional<size_t> top, size_t fallback) {
  if (view.is_whole) return SIZE_MAX;
  // A table with no headings is a figure, which --top does not cut.
  if (std::ranges::all_of(view.columns, &std::string::empty, &ViewColumn::heading))
    return view.top.value_or(SIZE_MAX);
  return top.value_or(view.top.value_or(fallback));
}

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
      for (const Row* row : shown) column.cells.push_back(cell_text(table, *row, index, wanted));
    }
    grid.columns.push_back(std::move(column));
  }
  if (grid.columns.empty()) return {};
  return grid;
}

}  // namespace opscope
