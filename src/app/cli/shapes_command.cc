#include "app/cli/shapes_command.h"

#include "app/cli/analysis_command.h"
#include "app/cli/console.h"
#include "app/cli/open_runs.h"
#include "base/error.h"
#include "session/analyse.h"
#include "session/pad_sizes.h"
#include "session/registry.h"

namespace opscope {
namespace {

constexpr Option kSizes{"sizes", "FILE", "Plan padding for these sizes: one sample a line, or CSV",
                        PathValue{}};
constexpr Option kColumns{"columns", "A[,B]", "Which of its columns hold them, by name or number",
                          ListValue{}};

Result answer_shapes(const Analysis& analysis, const Options& given, const OpenRuns& held) {
  const bool has_sizes = given.contains("sizes");
  if (!has_sizes && !given.contains("path")) {
    throw Error("shapes needs a profile, --sizes FILE, or both.\nSee `opscope shapes --help`.");
  }
  if (!has_sizes && given.contains("columns")) throw Error("--columns goes with --sizes FILE.");
  if (value_of(given, "sizes") == "-" && value_of(given, "path") == "-") {
    throw Error("the profile and the sizes cannot both come from standard input.");
  }
  const Request request = make_request(analysis, given);
  std::optional<ChosenRun> run;
  if (given.contains("path")) run = held.choose(given.at("path"), value_of(given, "run"));
  ProgressBar bar;
  if (!has_sizes) return analyse(analysis, request, *run, bar.progress());
  return pad_sizes(given.at("sizes"), value_of(given, "columns"), request, run ? &*run : nullptr,
                   bar.progress());
}

std::string bucket_code_in(const Result& result) {
  const Table& table = result.table("bucket_code");
  if (table.rows.empty()) {
    throw Error("this profile gives no plan to print. Add --sizes FILE, with each sample's size.");
  }
  return *table.at(0, "code").text();
}

}  // namespace

Command shapes_command(const Analysis& analysis) {
  Command command = analysis_command(analysis);
  command.positionals.front().required = false;
  command.flags.insert(
      command.flags.begin(),
      {{kSizes}, {kColumns}, {{"code", "", "Print only the plan's Python module"}}});
  command.answer = [&analysis](const Options& given, const OpenRuns& held) {
    Answer answer{answer_shapes(analysis, given, held)};
    if (given.contains("code")) answer.text = bucket_code_in(answer.result);
    return answer;
  };
  return command;
}

}  // namespace opscope
