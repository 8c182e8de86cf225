#include "query/chosen_run.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/unicode.h"
#include "query/held_runs.h"

namespace opscope {
namespace {

constexpr size_t kMostRunsNamed = 20;

std::string list_names(const std::vector<const Run*>& runs) {
  std::string text;
  for (size_t i = 0; i < std::min(runs.size(), kMostRunsNamed); ++i) {
    text += "\n  " + printable(runs[i]->name);
  }
  if (runs.size() > kMostRunsNamed) text += "\n  ...; `opscope info` lists them all.";
  return text;
}

// A whole name, or a part that only one name has.
const Run& run_named(const std::vector<Run>& runs, const std::string& name) {
  std::vector<const Run*> all;
  std::vector<const Run*> similar;
  for (const Run& run : runs) {
    if (run.name == name) return run;
    all.push_back(&run);
    if (contains(run.name, name)) similar.push_back(&run);
  }
  if (similar.size() == 1) return *similar.front();
  if (similar.empty()) throw Error("no run is called \"{}\". There are:{}", name, list_names(all));
  throw Error("several runs have \"{}\" in their name. Pick one:{}", name, list_names(similar));
}

RunListing listing_of(const Run& run) { return {run.name, run.path, run.files.size()}; }

}  // namespace

ChosenRun choose_run(const std::string& path, const std::string& name) {
  if (const ChosenRun* held = held_run(name)) return *held;
  return choose_run(find_runs(path), path, name);
}

ChosenRun choose_run(const FoundRuns& found, const std::string& path, const std::string& name) {
  if (const ChosenRun* held = held_run(name)) return *held;
  const Run& run = name.empty() ? found.runs.front() : run_named(found.runs, name);
  ChosenRun chosen{.run = run, .listing = listing_of(run), .warnings = found.warnings};
  for (const Run& each : found.runs) chosen.all.push_back(listing_of(each));
  if (path != "-") {
    chosen.arguments = shell_quote(expand_home(path));
    if (found.runs.size() > 1) chosen.arguments += " --run " + shell_quote(run.name);
  }
  if (name.empty() && found.runs.size() > 1) {
    chosen.warnings.push_back(
        {"several-runs",
         fmt::format("{} holds {} runs; this is the newest, {}. `opscope info` lists them, and "
                     "--run NAME picks another.",
                     path, found.runs.size(), run.name)});
  }
  return chosen;
}

}  // namespace opscope
