#include "app/cli/doctor_command.h"

#include <algorithm>

#include "app/cli/console.h"
#include "app/doctor/doctor.h"

namespace opscope {
namespace {

ExitStatus examine(const Options& given) {
  DoctorOptions options{.log = value_of(given, "log"),
                        .log_folder = value_of(given, "logdir"),
                        .fix = given.contains("fix") || given.contains("fix-dir"),
                        .fix_folder = value_of(given, "fix-dir")};
  // A log mostly comes from another machine than this one.
  const bool names_machine = options.fix || given.contains("python") || given.contains("root") ||
                             given.contains("search-path");
  if (options.log.empty() || names_machine) {
    options.machine = {.python = value_of(given, "python"), .root = value_of(given, "root")};
    if (given.contains("search-path")) options.machine->search_path = given.at("search-path");
  }
  Result result = run_doctor(options);
  const ExitStatus status = has_problem(result) ? ExitStatus::kGateFailed : ExitStatus::kDone;
  print_result(std::move(result), given);
  return status;
}

}  // namespace

Command doctor_command() {
  Command command{
      .name = "doctor",
      .summary = "Why does profiling not work here?",
      .flags = {{{"python", "EXE", "The program's interpreter; by default, the one on PATH"}},
                {{"log", "FILE", "Explain what a job printed; - is standard input"}},
                {{"logdir", "DIR", "Check that TensorBoard finds a profile in this folder"}},
                {{"root", "DIR", "Examine a mounted Windows drive or an unpacked image"}},
                {{"search-path", "LIST", "Its LD_LIBRARY_PATH, or on Windows its PATH"}},
                {{"fix", "", "Put CUPTI, under the right name, in a folder of yours"}},
                {{"fix-dir", "DIR", "The same, in this folder"}}},
      .footer = "Exits with 1 if it finds a problem.",
      .run = examine};
  std::ranges::copy(output_flags(), std::back_inserter(command.flags));
  return command;
}

}  // namespace opscope
