#include "session/chosen_run.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/runs/file_names.h"
#include "import/runs/grouping.h"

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

// What `record --repeat` puts before a run's number; empty for a run that is no repeat.
std::string repeated_name(const Run& run) {
  static const RE2 kRepeat(R"((?s)(.+)_repeat\d+)");
  std::string name;
  return RE2::FullMatch(run.name, kRepeat, &name) ? name : "";
}

template <class Test>
std::vector<const Run*> runs_where(const std::vector<Run>& runs, Test test) {
  std::vector<const Run*> found;
  for (const Run& run : runs) {
    if (test(run)) found.push_back(&run);
  }
  return found;
}

// The run that `name` stands for, and then the others that a pattern or a repeated name takes in.
std::vector<const Run*> runs_named(const std::vector<Run>& runs, const std::string& name) {
  std::vector<const Run*> similar = runs_called(runs, name);
  if (similar.size() == 1) return similar;
  std::vector<const Run*> several = runs_where(runs, [&](const Run& run) {
    return repeated_name(run) == name || (contains(name, "*") && !run.lacks_events() &&
                                          ::fnmatch(name.c_str(), run.name.c_str(), 0) == 0);
  });
  if (!several.empty()) return several;
  if (similar.empty()) {
    similar = runs_where(runs, [&](const Run& run) { return contains(run.name, name); });
  }
  if (similar.size() == 1) return similar;
  if (similar.empty()) {
    throw Error("no run is called \"{}\". There are:{}", name,
                list_names(runs_where(runs, [](const Run&) { return true; })));
  }
  throw Error("several runs have \"{}\" in their name. Pick one:{}", name, list_names(similar));
}

std::optional<Warning> mention_other_runs(const std::vector<Run>& runs, const Run& run,
                                          const std::string& path, const std::string& name,
                                          bool is_named) {
  // A capture folder's name stays with its first recording, which is seldom the one that is meant.
  const std::string_view folder = folder_of(run.files.front().source.path);
  const Run* newest = &*std::ranges::find(
      runs, folder, [](const Run& each) { return folder_of(each.files.front().source.path); });
  if (is_named && newest != &run && is_capture_folder(folder) &&
      !run.name.ends_with(name_in(run.files.front().source.path))) {
    return Warning{"recorded-again",
                   fmt::format("{} was recorded more than once, and this is the first. --run {} "
                               "picks the latest.",
                               run.name, shell_quote(newest->name))};
  }
  const auto count = std::ranges::count(runs, run.lacks_events(), &Run::lacks_events);
  if (is_named || count == 1) return std::nullopt;
  return Warning{
      "several-runs",
      fmt::format("{} holds {} runs; this is the newest{}, {}. `opscope info` lists them, "
                  "and --run NAME picks another.",
                  path, count, name.empty() ? "" : " that fits", run.name)};
}

}  // namespace

RunListing listing_of(const Run& run) {
  return {run.name, run.path, run.files.size(), run.missing_ranks(), run.world_size};
}

ChosenRun ChosenRun::alone(const Filter& filter) const {
  Run own = run;
  const bool is_narrowed = !filter.hosts.empty() || !filter.ranks.empty();
  if (is_narrowed)
    std::erase_if(own.warnings, [](const Warning& each) { return each.id == "file-skipped"; });
  const std::string& first = run.files.front().source.path;
  if (run.participants() > 1 && is_narrowed) {
    if (run.path == first) own.path = folder_of(first);
    if (name_in(run.name) == name_in(first)) own.name = to_valid_utf8(name_in(own.path));
    if (own.name.empty()) own.name = "run";
  }
  return {
      .run = own, .listing = listing_of(own), .all = {listing_of(own)}, .warnings = own.warnings};
}

ChosenRun choose_run(const std::string& path, const std::string& name, Archives archives) {
  return choose_run(survey_path(expand_home(path)), path, name, archives);
}

ChosenRun choose_run(Survey survey, const std::string& path, const std::string& name,
                     Archives archives) {
  if (archives == Archives::kAll ||
      (!name.empty() && !survey.shut_archives.empty() &&
       std::ranges::count(group_runs(survey), name, &Run::name) == 0)) {
    survey.open_archives();
  }
  return choose_run(runs_in(std::move(survey)), path, name);
}

ChosenRun choose_run(const FoundRuns& found, const std::string& path, const std::string& name) {
  std::vector<const Run*> named =
      name.empty() ? std::vector{&found.runs.front()} : runs_named(found.runs, name);
  const Run& run = *named.front();
  const bool is_named = !name.empty() && named.size() == 1;
  if (const std::string repeated = repeated_name(run); !repeated.empty() && named.size() == 1) {
    named =
        runs_where(found.runs, [&](const Run& each) { return repeated_name(each) == repeated; });
  }
  ChosenRun chosen{.run = run, .listing = listing_of(run), .warnings = run.warnings};
  for (const Run& each : found.runs) chosen.all.push_back(listing_of(each));
  for (const Run* each : named) {
    if (each != &run) chosen.repeats.push_back(*each);
  }
  std::ranges::copy_if(found.warnings, std::back_inserter(chosen.warnings), [&](const auto& each) {
    return std::ranges::count(run.warnings, each) == 0;
  });
  if (path != "-") {
    chosen.arguments = shell_quote(expand_home(path));
    if (found.runs.size() > 1) chosen.arguments += " --run " + shell_quote(run.name);
  }
  if (auto warning = mention_other_runs(found.runs, run, path, name, is_named)) {
    chosen.warnings.push_back(std::move(*warning));
  }
  return chosen;
}

}  // namespace opscope
