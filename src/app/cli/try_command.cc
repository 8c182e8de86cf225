#include "app/cli/try_command.h"

#include <algorithm>
#include <csignal>
#include <functional>

#include "app/cli/console.h"
#include "app/cli/recording_flags.h"
#include "app/record/interrupts.h"
#include "app/trial/present.h"
#include "app/trial/rounds.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope {
namespace {

std::vector<std::string> names_of_fixes() {
  std::vector<std::string> names;
  for (const Fix& fix : fixes()) names.emplace_back(fix.name);
  return names;
}

constexpr Option kChanges{"changes", "NAME,...",
                          "Try these, and not what the findings and the program call for",
                          NamesValue{names_of_fixes}};
constexpr Option kTrialRounds{"rounds", "N", "Runs of each change (default: 3)",
                              CountValue{2, 100}};
constexpr Option kTimeBudget{"budget", "TIME",
                             "Stop after this long, and print what is known (default: 30min)",
                             kDurationValue};

ExitStatus run_try(const Options& given) {
  const Interrupts interrupts;
  const std::vector<std::string> wanted = kChanges.in(given).value_or(std::vector<std::string>());
  const auto rounds = static_cast<size_t>(kTrialRounds.in(given).value_or(3));
  const Duration budget = kTimeBudget.in(given).value_or(std::chrono::minutes(30));
  RecordOptions options{.command = program_in(given), .step_at = value_of(given, "step-at")};
  print_message(fmt::format(
      "this runs the command once to record it, and then {} times for each change that is worth "
      "trying. "
      "Each run is killed after a few steps, or when it is about to save. All ends within {}.",
      rounds, given.contains("budget") ? given.at("budget") : "30min"));
  std::optional<ScratchFolder> links;
  make_cupti_found(options, links);

  const trial::Launcher launcher(options, interrupts.first(), budget);
  trial::Experiment experiment = trial::plan_experiment(launcher, wanted, print_message);
  if (const size_t count = experiment.count_applied(); count > 0) {
    print_message(
        fmt::format("{} will be tried in {} runs of {}. Confirming a gain takes {} more, and a "
                    "close call up to {}.",
                    count_of(static_cast<std::int64_t>(count), "change"), rounds * (count + 1),
                    count_of(experiment.window.skip + experiment.window.steps, "step"), 2 * rounds,
                    (rounds * (count + 3)) + 1));
    ProgressBar bar("Trying");
    trial::run_rounds(experiment, std::bind_front(&trial::Launcher::time, &launcher), rounds,
                      *bar.progress());
  }
  print_result(trial::present(experiment), given);
  return interrupts.first().stop_requested() ? static_cast<ExitStatus>(128 + SIGINT)
                                             : ExitStatus::kDone;
}

}  // namespace

Command try_command() {
  Command command{
      .name = "try",
      .summary = "What would the fixes really gain?",
      .flags = {{kChanges},
                {kTrialRounds},
                {kTimeBudget},
                {{"step-at", "NAME", "End a step at each outermost call with this in its name"}}},
      .footer =
          "The program follows --. None of its files is edited:\n  opscope try -- python train.py",
      .run = run_try,
      .takes_program = true};
  std::ranges::copy(output_flags(), std::back_inserter(command.flags));
  return command;
}

}  // namespace opscope
