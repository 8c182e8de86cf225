#include "app/cli/diff_command.h"

#include <algorithm>

#include "app/cli/analysis_command.h"
#include "app/cli/console.h"
#include "app/cli/open_runs.h"
#include "base/error.h"
#include "base/text/text.h"
#include "features/diff/gate.h"
#include "session/diff_runs.h"

namespace opscope {
namespace {

constexpr Option kFailOver{"fail-over", "PERCENT",
                           "Exit with status 1 if it is worse by more than this, such as 5%",
                           PercentageValue{}};

std::optional<Gate> gate_in(const Options& given) {
  if (!given.contains("fail-over")) {
    if (!given.contains("fail-metrics") && !given.contains("fail-unsure")) return std::nullopt;
    throw Error("--fail-metrics and --fail-unsure need a limit, such as --fail-over 5%.");
  }
  Gate gate{.limit = *kFailOver.in(given), .fails_if_unsure = given.contains("fail-unsure")};
  if (!given.contains("fail-metrics")) return gate;
  gate.metrics.clear();
  for (const std::string_view item : split(given.at("fail-metrics"), ",")) {
    if (std::ranges::count(diff_metrics(), trim(item)) == 0) {
      throw Error("--fail-metrics takes some of {}, not \"{}\".", join(diff_metrics(), ", "), item);
    }
    gate.metrics.emplace_back(trim(item));
  }
  if (gate.metrics.empty()) throw Error("--fail-metrics needs a metric, such as step_us.");
  return gate;
}

ChosenRun choose_side(const Options& given, const OpenRuns& held, const std::string& which) {
  const std::string own_flag = which + "-run";
  ChosenRun run =
      held.choose(given.at(which), value_of(given, given.contains(own_flag) ? own_flag : "run"));
  for (Warning& warning : run.warnings) {
    warning.message = replace_all(warning.message, "--run ", "--" + own_flag + " ");
  }
  return run;
}

Diff compare_sides(const Options& given, const OpenRuns& held, const DiffOptions& options) {
  if (given.at("before") == "-" && given.at("after") == "-") {
    throw Error("only one of the two runs can come from standard input.");
  }
  const Filter filter = Filter::of(given);
  const ChosenRun before = choose_side(given, held, "before");
  const ChosenRun after = choose_side(given, held, "after");
  ProgressBar bar;
  return diff_runs(side_of(before, after), side_of(after, before), filter, options, bar.progress(),
                   value_of(given, "cluster"));
}

Answer answer_diff(const Options& given, const OpenRuns& held) {
  DiffOptions options = DiffOptions::parse(given);
  const std::optional<Gate> gate = gate_in(given);
  // A limit inside the allowance for noise could never be reached.
  if (gate && !given.contains("noise")) {
    options.noise.allowance = std::min(options.noise.allowance, gate->limit / 2);
  }
  Diff diff = compare_sides(given, held, options);
  const Gate::Outcome outcome = gate ? gate->apply(diff) : Gate::Outcome();
  if (outcome.kind == Gate::Outcome::kPassed) return {std::move(diff)};
  if (outcome.kind == Gate::Outcome::kUndecided) {
    return {std::move(diff), ExitStatus::kUnusable,
            fmt::format("--fail-over could not be judged: {}.", outcome.reason)};
  }
  return {std::move(diff), ExitStatus::kGateFailed,
          fmt::format("failed --fail-over: {}.", outcome.reason)};
}

}  // namespace

Command diff_command() {
  Command command{
      .name = "diff",
      .summary = "What changed, and is it more than noise?",
      .positionals = {{.spec = {"before", "BEFORE", "The run to compare with, as any PATH"},
                       .required = true},
                      {.spec = {"after", "AFTER", "The run to judge"}, .required = true}},
      .footer = describe_tables(diff_schemas()),
      .answer = answer_diff};
  for (const OptionSpec& spec : diff_option_specs()) command.flags.push_back({spec});
  const std::vector<Flag> own{
      {{"run", "NAME", "Which run under both paths, or several with *; by default the newest"}},
      {{"before-run", "NAME", "The same under BEFORE alone"}},
      {{"after-run", "NAME", "The same under AFTER alone"}},
      {kThreads},
      {{"cluster", "ADDRESS", "Read the files on the workers of this Dask scheduler"}},
      {kFailOver, "Gate"},
      {{"fail-metrics", "METRIC,...", "Which metrics of summary count (default: step_us)"}, "Gate"},
      {{"fail-unsure", "", "Exit with 1, and not with 2, if a metric cannot be judged"}, "Gate"}};
  for (const std::vector<Flag>& flags : {own, filter_flags(), output_flags()}) {
    command.flags.insert(command.flags.end(), flags.begin(), flags.end());
  }
  return command;
}

}  // namespace opscope
