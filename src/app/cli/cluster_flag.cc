#include "app/cli/cluster_flag.h"

#include <algorithm>

#include "app/cli/analysis_command.h"
#include "app/cli/console.h"
#include "base/error.h"
#include "base/io/file.h"
#include "session/cluster/cluster.h"
#include "session/cluster/task.h"

namespace opscope {
namespace {

Result answer_on_cluster(const Analysis& analysis, const Options& given) {
  const Request request = make_request(analysis, given);
  if (!given.contains("path")) throw Error("--cluster needs a profile.");
  ProgressBar bar;
  try {
    return analyse_on_cluster(analysis, request,
                              choose_run(given.at("path"), value_of(given, "run")),
                              given.at("cluster"), bar.progress());
  } catch (const Error& error) {
    throw Error(with_remote_address(error.what()));
  }
}

// The flags that a command has beyond its analysis's need the events themselves, or a graph.
void refuse_other_flags(const std::vector<Flag>& flags, const Analysis& analysis,
                        const Options& given) {
  const std::vector<Flag> allowed = analysis_command(analysis).flags;
  for (const Flag& flag : flags) {
    const std::string& name = flag.spec.name;
    const auto is_it = [&](const Flag& other) { return other.spec.name == name; };
    if (std::ranges::none_of(allowed, is_it) && given.contains(name) &&
        (flag.spec.fallback.empty() || given.at(name) != flag.spec.fallback)) {
      throw Error(
          "--{} does not go with --cluster. Leave that out, and pick a few files with "
          "--ranks or --hosts.",
          name);
    }
  }
}

}  // namespace

void add_cluster_flag(Command& command, const Analysis& analysis) {
  command.answer = [&analysis, flags = command.flags, here = std::move(command.answer)](
                       const Options& given, const OpenRuns& held) {
    if (!given.contains("cluster")) return here(given, held);
    refuse_other_flags(flags, analysis, given);
    return with_gate(answer_on_cluster(analysis, given), given);
  };
  command.flags.push_back(
      {{"cluster", "ADDRESS", "Read the files on the workers of this Dask scheduler"}});
}

Command reduce_command() {
  return {.name = "reduce",
          .summary = "A worker's part of --cluster: a task in, a summary out",
          .flags = {{kThreads}},
          .run =
              [](const Options& given) {
                const std::string task = open_file("-")->read_all(SIZE_MAX);
                print_text(summarise(task, program_in(given)));
                return ExitStatus::kDone;
              },
          .takes_program = true,
          .is_internal = true};
}

}  // namespace opscope
