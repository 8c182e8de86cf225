#include "result/result.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"

namespace opscope {

const Table& Result::table(std::string_view name) const {
  std::vector<std::string> names;
  for (const Table& candidate : tables) {
    if (candidate.schema.name == name) return candidate;
    names.push_back(candidate.schema.name);
  }
  throw Error("there is no table \"{}\" here. Choose from: {}.", name, join(names, ", "));
}

void Result::keep_only(std::string_view table_name) {
  const TableSchema schema = table(table_name).schema;
  std::erase_if(tables, [&](const Table& other) { return other.schema.name != schema.name; });
  std::erase_if(layout, [&](const Block& block) {
    const auto* view = std::get_if<TableView>(&block);
    return view == nullptr || view->table != schema.name || view->top;
  });
  const auto is_shown = [&](const Row& row) {
    return std::ranges::any_of(
        layout, [&](const Block& block) { return std::get<TableView>(block).shows(schema, row); });
  };
  if (!std::ranges::all_of(tables.front().rows, is_shown)) layout = {whole_view(schema)};
  if (tables.front().rows.empty())
    layout = {Paragraph{"The table " + schema.name + " has no rows."}};
}

bool TableView::shows(const TableSchema& schema, const Row& row) const {
  return where_column.empty() || row[schema.index_of(where_column)] == where_value;
}

TableView whole_view(const TableSchema& schema) {
  TableView view{.table = schema.name};
  for (const Column& column : schema.columns) view.columns.push_back({column.name, column.name});
  return view;
}

}  // namespace opscope
