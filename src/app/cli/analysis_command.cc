#include "app/cli/analysis_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/cli/console.h"
#include "app/cli/open_runs.h"
#include "base/text/units.h"
#include "session/analyse.h"
#include "session/registry.h"

namespace opscope {
namespace {

constexpr Option kFailOn{"fail-on", "", "Exit with status 1 if a finding is this severe or worse",
                         ChoiceValue{"high,medium,low"}};

std::int64_t count_at_least(const std::vector<Finding>& findings, std::string_view severity) {
  for (const Severity least : {Severity::kHigh, Severity::kMedium, Severity::kLow}) {
    if (name_of(least) != severity) continue;
    return std::ranges::count_if(findings, [&](const Finding& f) { return f.severity <= least; });
  }
  return 0;
}

}  // namespace

Answer with_gate(Result result, const Options& given) {
  const std::string severity = kFailOn.in(given).value_or("");
  const std::int64_t failures = count_at_least(result.findings, severity);
  if (failures == 0) return {std::move(result)};
  return {std::move(result), ExitStatus::kGateFailed,
          fmt::format("failed --fail-on {}: {}.", severity, count_of(failures, "finding"))};
}

std::string describe_tables(const std::vector<TableSchema>& tables) {
  std::string text = "Tables:";
  for (const TableSchema& table : tables) {
    text += fmt::format("\n  {:<27} {}", table.name, table.summary);
  }
  return text;
}

Command analysis_command(const Analysis& analysis) {
  Command command{.name = analysis.name,
                  .summary = analysis.summary,
                  .positionals = {path_positional()},
                  .footer = describe_tables(analysis.tables)};
  for (const OptionSpec& spec : analysis.options)
    command.flags.push_back({.spec = spec, .may_be_blank = true});
  for (const std::vector<Flag>& flags :
       {{run_flag(), {kThreads}}, filter_flags(), output_flags()}) {
    command.flags.insert(command.flags.end(), flags.begin(), flags.end());
  }
  command.answer = [&analysis](const Options& given, const OpenRuns& held) {
    Request request = make_request(analysis, given);
    request.is_brief = given.contains(kBriefMark);
    ProgressBar bar;
    const Archives archives = analysis.name == "info" ? Archives::kAll : Archives::kIfNeeded;
    const ChosenRun run = held.choose(given.at("path"), value_of(given, "run"), archives);
    return with_gate(analyse(analysis, request, run, bar.progress()), given);
  };
  if (analysis.name == "report") command.flags.push_back({kFailOn, "Gate"});
  return command;
}

}  // namespace opscope
