#include "app/cli/reference_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/cli/console.h"
#include "app/cli/python/methods.h"
#include "app/trial/present.h"
#include "session/registry.h"
#include "tune/tables.h"

namespace opscope {
namespace {

ExitStatus print_reference(const Options& given) {
  if (given.contains("python")) {
    print_text(python_methods());
    return ExitStatus::kDone;
  }
  std::string text =
      "# Tables\n\nThe output of `opscope reference`. Any release may add tables and columns.\n"
      "[diff](diff.md) and [doctor](doctor.md) describe their own.\n";
  std::vector<Analysis> described = analyses();
  for (const auto& [name, tables] :
       {std::pair("try", trial::schemas()), std::pair("tune", tune::tune_schemas())}) {
    described.push_back({.name = name,
                         .summary = std::ranges::find(commands(), name, &Command::name)->summary,
                         .tables = tables});
  }
  for (const Analysis& analysis : described) {
    text += fmt::format("\n## {}\n\n{}\n", analysis.name, analysis.summary);
    for (const TableSchema& table : analysis.tables) {
      text += fmt::format("\n### `{}`\n\n{}.\n\n| column | meaning |\n|---|---|\n", table.name,
                          table.summary);
      for (const Column& column : table.columns) {
        text += fmt::format("| `{}` | {} |\n", column.name, column.meaning);
      }
    }
  }
  print_text(text);
  return ExitStatus::kDone;
}

}  // namespace

Command reference_command() {
  return {.name = "reference",
          .summary = "Every analysis's tables and columns, as Markdown",
          .flags = {{{"python", "", "The Python package's methods instead"}, ""}},
          .run = print_reference};
}

}  // namespace opscope
