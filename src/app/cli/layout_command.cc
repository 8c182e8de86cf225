#include "app/cli/layout_command.h"

#include "app/cli/analysis_command.h"
#include "app/cli/console.h"
#include "session/layout_query.h"
#include "session/rewrite_query.h"

namespace opscope {
namespace {

Result answer_with_progress(const Options& given) {
  if (given.contains("rewrite")) {
    return rewrite_layout(expand_home(given.at("path")), expand_home(given.at("rewrite")), given);
  }
  ProgressBar bar;
  return answer_layout(given.at("path"), given, bar.progress());
}

}  // namespace

Command layout_command(const Analysis& analysis) {
  Command command = analysis_command(analysis);
  command.positionals.front().spec.help =
      "A profile or a graph (GraphDef, MetaGraphDef, SavedModel, event file), a folder or archive "
      "that holds one, or -";
  for (const OptionSpec& spec : layout_graph_options())
    command.flags.push_back({spec, "For a graph"});
  command.flags.push_back(
      {{"rewrite", "OUT",
        "Write a frozen GraphDef in this GPU's layout, with the fewest bytes transposed"},
       "For a graph"});
  command.run = [](const Options& given) {
    print_result(answer_with_progress(given), given);
    return ExitStatus::kDone;
  };
  return command;
}

}  // namespace opscope
