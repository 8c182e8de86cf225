#include "cli/analysis_command.h"

#include <fmt/core.h>

#include "cli/console.h"
#include "query/analyse.h"
#include "query/registry.h"

namespace opscope {
namespace {

std::string describe_tables(const Analysis& analysis) {
  std::string text = "Tables:";
  for (const TableSchema& table : analysis.tables) {
    text += fmt::format("\n  {:<27} {}", table.name, table.summary);
  }
  return text;
}

Result answer(const Analysis& analysis, const Options& given) {
  const Request request = make_request(analysis, given);
  ProgressBar bar;
  return analyse(analysis, request, choose_run(given.at("path"), value_of(given, "run")),
                 bar.progress());
}

}  // namespace

Command analysis_command(const Analysis& analysis) {
  Command command{.name = analysis.name,
                  .summary = analysis.summary,
                  .positionals = {path_positional()},
                  .footer = describe_tables(analysis)};
  for (const OptionSpec& spec : analysis.options) command.flags.push_back({spec});
  for (const std::vector<Flag>& flags :
       {{run_flag(), threads_flag()}, filter_flags(), output_flags()}) {
    command.flags.insert(command.flags.end(), flags.begin(), flags.end());
  }
  command.run = [&analysis](const Options& given) {
    print_result(answer(analysis, given), given);
    return ExitStatus::kDone;
  };
  return command;
}

}  // namespace opscope
