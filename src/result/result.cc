#include "result/result.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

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
  if (layout.empty()) layout.emplace_back(whole_view(schema));
  if (tables.front().rows.empty())
    layout = {Paragraph{"The table " + schema.name + " has no rows."}};
}

TableView whole_view(const TableSchema& schema) {
  TableView view{.table = schema.name};
  for (const Column& column : schema.columns) view.columns.push_back({column.name, column.name});
  return view;
}

}  // namespace opscope
