#include "app/cli/recording_flags.h"

#include <algorithm>
#include <cmath>

#include "app/cli/console.h"
#include "app/doctor/repair.h"
#include "app/doctor/survey.h"
#include "base/error.h"
#include "base/text/units.h"
#include "session/analyse.h"
#include "session/registry.h"

namespace opscope {

std::vector<Flag> recording_flags(const std::vector<Flag>& own) {
  std::vector<Flag> flags{
      {.spec = {"output", "DIR", "The log folder; files go to DIR/plugins/profile/RUN"},
       .alias = "-o",
       .required = true}};
  std::ranges::copy(own, std::back_inserter(flags));
  flags.push_back({{"run", "NAME", "What to call the run; by default, the time"}});
  flags.push_back({{"no-report", "", "Print no report at the end"}, "Output"});
  std::ranges::copy(output_flags(), std::back_inserter(flags));
  return flags;
}

std::optional<std::chrono::milliseconds> in_milliseconds(std::optional<Duration> time) {
  if (!time) return std::nullopt;
  return std::chrono::round<std::chrono::milliseconds>(*time);
}

void make_cupti_found(RecordOptions& options, std::optional<ScratchFolder>& links) {
  try {
    const std::string python = python_behind(options.command);
    if (python.empty()) return;
    const Machine machine = survey_machine({.python = python});
    const std::vector<Repair> repairs = plan_repairs(machine);
    if (repairs.empty()) return;
    apply_repairs(repairs, machine, links.emplace().path());
    const std::string theirs = variable("LD_LIBRARY_PATH");
    options.variables["LD_LIBRARY_PATH"] = links->path() + (theirs.empty() ? "" : ":" + theirs);
    for (const Repair& repair : repairs) {
      print_message(fmt::format("{} would not be found, so this run gets {} under that name.",
                                repair.name, repair.source.path));
    }
  } catch (const std::exception& error) {
    print_message(fmt::format("warning: CUPTI was not checked: {}", error.what()));
  }
}

void report_recording(const std::string& folder, const Options& given, StandardStream stream) {
  print_message("the profile is in " + folder);
  if (given.contains("no-report")) return;
  try {
    const Analysis& report = *find_analysis("report");
    std::optional<ProgressBar> bar(std::in_place);
    Result result = analyse(report, make_request(report, {}), choose_run(folder), bar->progress());
    bar.reset();
    print_result(std::move(result), given, stream);
  } catch (const std::exception& error) {
    print_message(fmt::format("no report: {}", error.what()));
  }
}

}  // namespace opscope
