#include "app/cli/analysis_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/cli/console.h"
#include "base/text/units.h"
#include "session/analyse.h"
#include "session/registry.h"

namespace opscope {
namespace {

Result answer(const Analysis& analysis, const Options& given) {
  const Request request = make_request(analysis, given);
  ProgressBar bar;
  const Archives archives = analysis.name == "info" ? Archives::kAll : Archives::kIfNeeded;
  return analyse(analysis, request, choose_run(given.at("path"), value_of(given, "run"), archives),
                 bar.progress());
}

// What `report` takes beyond any other analysis.
std::vector<Flag> report_flags() {
  return {{{"fail-on",
            "",
            "Exit with status 1 if a finding is this severe or worse",
            {"high", "medium", "low"}},
           "Gate"}};
}

std::int64_t count_at_least(const std::vector<Finding>& findings, std::string_view severity) {
  for (const Severity least : {Severity::kHigh, Severity::kMedium, Severity::kLow}) {
    if (name_of(least) != severity) continue;
    return std::ranges::count_if(findings, [&](const Finding& f) { return f.severity <= least; });
  }
  return 0;
}

}  // namespace

ExitStatus apply_gate(const std::vector<Finding>& findings, const Options& given) {
  const std::string severity = value_of(given, "fail-on");
  const std::int64_t failures = count_at_least(findings, severity);
  if (failures == 0) return ExitStatus::kDone;
  print_message(fmt::format("failed --fail-on {}: {}.", severity, count_of(failures, "finding")));
  return ExitStatus::kGateFailed;
}

std::string describe_tables(const std::vector<TableSchema>& tables) {
  std::string text = "Tables:";
  for (const TableSchema& table : tables) {
    text += fmt::format("\n  {:<27} {}", table.name, table.summary);
  }
  return text;
}

Filter filter_in(const Options& given) { return make_request({}, given).filter; }

Command analysis_command(const Analysis& analysis) {
  Command command{.name = analysis.name,
                  .summary = analysis.summary,
                  .positionals = {path_positional()},
                  .footer = describe_tables(analysis.tables)};
  for (const OptionSpec& spec : analysis.options) command.flags.push_back({spec});
  for (const std::vector<Flag>& flags :
       {{run_flag(), threads_flag()}, filter_flags(), output_flags()}) {
    command.flags.insert(command.flags.end(), flags.begin(), flags.end());
  }
  command.run = [&analysis](const Options& given) {
    Result result = answer(analysis, given);
    const std::vector<Finding> findings = result.findings;
    print_result(std::move(result), given);
    return apply_gate(findings, given);
  };
  if (analysis.name == "report") {
    std::ranges::copy(report_flags(), std::back_inserter(command.flags));
  }
  return command;
}

}  // namespace opscope
