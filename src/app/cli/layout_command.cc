#include "app/cli/layout_command.h"

#include "app/cli/analysis_command.h"
#include "app/cli/console.h"
#include "app/cli/open_runs.h"
#include "session/layout_query.h"
#include "session/rewrite_query.h"

namespace opscope {
namespace {

constexpr Option kRewrite{
    "rewrite", "OUT",
    "Write a frozen GraphDef in this GPU's layout, with the fewest bytes transposed", PathValue{}};

Answer answer_or_rewrite(const Options& given, const OpenRuns& held) {
  if (const std::optional<std::string> target = kRewrite.in(given)) {
    return {rewrite_layout(expand_home(given.at("path")), expand_home(*target), given)};
  }
  ProgressBar bar;
  return {
      answer_layout(given.at("path"), given, held.find(value_of(given, "run")), bar.progress())};
}

}  // namespace

Command layout_command(const Analysis& analysis) {
  Command command = analysis_command(analysis);
  command.positionals.front().spec.help =
      "A profile or a graph (GraphDef, MetaGraphDef, SavedModel, event file), a folder or archive "
      "that holds one, or -";
  for (const OptionSpec& spec : layout_graph_options())
    command.flags.push_back({.spec = spec, .group = "For a graph", .may_be_blank = true});
  command.flags.push_back({kRewrite, "For a graph"});
  command.answer = answer_or_rewrite;
  return command;
}

}  // namespace opscope
