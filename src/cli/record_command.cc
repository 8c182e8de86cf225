#include "cli/record_command.h"

#include <csignal>

#include "base/error.h"
#include "base/scratch_folder.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/recording_flags.h"
#include "doctor/repair.h"
#include "doctor/survey.h"
#include "record/record.h"
#include "record/supervisor.h"

namespace opscope {
namespace {

// Enough for a median and a spread. Saving and loading grow with every step.
constexpr std::int64_t kDefaultSteps = 5;

RecordOptions record_options(const Options& given) {
  RecordOptions options{.command = program_in(given),
                        .log_folder = given.at("output"),
                        .run_name = value_of(given, "run"),
                        .skip = *count_in(given, "skip", 0),
                        .num_steps = count_in(given, "num-steps", 1),
                        .duration = time_in(given, "duration"),
                        .step_at = value_of(given, "step-at"),
                        .details = !given.contains("no-details"),
                        .run_metadata = given.contains("run-metadata"),
                        .exit_after = given.contains("exit-after")};
  if (!options.num_steps && !options.duration) options.num_steps = kDefaultSteps;
  count_in(given, "top", 1);  // Better refused now than after the training.
  return options;
}

// Links CUPTI into `links` for the program alone, if it is on the machine and would not be found.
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

ExitStatus run_record(const Options& given) {
  RecordOptions options = record_options(given);
  std::optional<ScratchFolder> links;
  make_cupti_found(options, links);
  const Recording recording = record(options, print_message);
  links.reset();
  // A reader that has gone away must not change the program's exit status.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  if (!recording.folder.empty()) report_recording(recording.folder, given);
  if (recording.end.signal != 0) die_of(recording.end.signal);
  return static_cast<ExitStatus>(recording.end.status);
}

}  // namespace

Command record_command() {
  return {.name = "record",
          .summary = "A profile of an unedited program",
          .flags = recording_flags({
              {{"skip", "N", "Steps of warm-up before the recorded ones", {}, "3"}},
              {{"num-steps", "N", "Steps to record (default: 5, unless --duration is given)"}},
              {{"duration", "TIME", "Record until a step ends after this long, such as 10s"}},
              {{"exit-after", "", "End the program once the steps are recorded"}},
              {{"step-at", "NAME", "End a step at each outermost call with this in its name"}},
              {{"no-details", "", "Leave out shapes and memory, which slow small ops"}},
              {{"run-metadata", "", "Record each Session.run as a RunMetadata, with its graph"}},
          }),
          .footer =
              "The program follows --, and its exit status is passed on:\n"
              "  opscope record -o logs -- python train.py --epochs 1",
          .run = run_record,
          .takes_program = true};
}

}  // namespace opscope
