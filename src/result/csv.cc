#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "result/render.h"

namespace opscope {
namespace {

// A write for each row would cost more than making it.
constexpr size_t kCsvBlockBytes = 1 << 16;

std::string quoted_cell(std::string_view raw) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(raw, "\n")) lines.push_back(printable(line));
  std::string text = join(lines, "\n");
  // A spreadsheet would run such a name as a formula.
  if (starts_with_any(trim(text), {"=", "+", "-", "@"})) text.insert(0, 1, '\'');
  if (text.find_first_of(",\";\n") == std::string::npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

struct CellText {
  std::string operator()(std::monostate /*null*/) const { return ""; }
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(std::int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const {
    return std::isfinite(number) ? fmt::format("{}", number) : "";
  }
  std::string operator()(const std::string& text) const { return quoted_cell(text); }
};

}  // namespace

void write_csv(const Table& table, Output& output) {
  std::vector<std::string> fields;
  for (const Column& column : table.schema.columns) fields.push_back(quoted_cell(column.name));
  std::string text = join(fields, ",") + "\n";
  for (const Row& row : table.rows) {
    fields.clear();
    for (const Cell& cell : row) fields.push_back(std::visit(CellText{}, cell.value()));
    // Readers skip an empty line, and would lose the row.
    if (fields.size() == 1 && fields.front().empty()) fields.front() = "\"\"";
    text.append(join(fields, ",")).append("\n");
    if (text.size() >= kCsvBlockBytes) output.write(std::exchange(text, {}));
  }
  output.write(text);
}

}  // namespace opscope
