#include "app/cli/command.h"

#include <algorithm>

#include "app/cli/analysis_command.h"
#include "app/cli/capture_command.h"
#include "app/cli/cluster_flag.h"
#include "app/cli/completion_command.h"
#include "app/cli/convert_command.h"
#include "app/cli/diff_command.h"
#include "app/cli/doctor_command.h"
#include "app/cli/html_flag.h"
#include "app/cli/layout_command.h"
#include "app/cli/record_command.h"
#include "app/cli/reference_command.h"
#include "app/cli/serve_command.h"
#include "app/cli/shapes_command.h"
#include "app/cli/sql_command.h"
#include "app/cli/try_command.h"
#include "app/cli/tune_command.h"
#include "base/error.h"
#include "base/text/text.h"
#include "session/registry.h"

namespace opscope {
namespace {

// These two also take a graph or a list of sizes, in place of a profile.
Command command_for(const Analysis& analysis) {
  if (analysis.name == "layout") return layout_command(analysis);
  return analysis.name == "shapes" ? shapes_command(analysis) : analysis_command(analysis);
}

}  // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> kCommands = [] {
    std::vector<Command> all;
    for (const Analysis& analysis : analyses()) {
      all.push_back(command_for(analysis));
      if (analysis.name == "report") add_html_flag(all.back());
      add_cluster_flag(all.back(), analysis);
    }
    all.push_back(diff_command());
    all.push_back(sql_command());
    all.push_back(serve_command());
    all.push_back(convert_command());
    all.push_back(record_command());
    all.push_back(try_command());
    all.push_back(capture_command());
    all.push_back(doctor_command());
    all.push_back(tune_command());
    all.push_back(reference_command());
    all.push_back(completion_command());
    all.push_back(complete_command());
    all.push_back(reduce_command());
    return all;
  }();
  return kCommands;
}

std::vector<std::string> program_in(const Options& given) {
  const std::vector<std::string_view> words = split(given.at("--"), {"\0", 1});
  return {words.begin(), words.end()};
}

Flag path_positional() {
  return {.spec = {"path", "PATH", "A profile, any folder above one, a zip or tar archive, or -"},
          .required = true};
}

Flag run_flag() { return {{"run", "NAME", "Which run under the path; by default the newest"}}; }

std::vector<Flag> filter_flags() {
  std::vector<Flag> flags;
  for (const OptionSpec& spec : filter_specs()) flags.push_back({spec, "Filters"});
  return flags;
}

}  // namespace opscope
