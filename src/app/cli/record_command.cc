#include "app/cli/record_command.h"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "app/cli/console.h"
#include "app/cli/recording_flags.h"
#include "app/doctor/cuda_releases.h"
#include "app/doctor/survey.h"
#include "app/record/cuda/injected_tracer.h"
#include "app/record/record.h"
#include "app/record/run_folder.h"
#include "app/record/supervisor.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/io/scratch_folder.h"
#include "base/text/text.h"

namespace opscope {
namespace {

// Enough for a median and a spread. Saving and loading grow with every step.
constexpr std::int64_t kDefaultSteps = 5;
constexpr std::int64_t kDefaultSkip = 3;
// Some five million events, which save and open in seconds.
constexpr std::int64_t kDefaultMebibytes = 256;
// A profile is about as large as its records, and protobuf ends at 2 GiB.
constexpr std::int64_t kMostMebibytes = 1024;
constexpr std::int64_t kMostRepeats = 1000;

constexpr Option kSkip{"skip", "N", "Steps of warm-up before the recorded ones (default: 3)",
                       CountValue{0}};
constexpr Option kNumSteps{
    "num-steps", "N", "Steps to record (default: 5, unless --duration is given)", CountValue{}};
constexpr Option kRecordDuration{
    "duration", "TIME", "Record until a step ends after this long, such as 10s", kDurationValue};
constexpr Option kMaxSize{"max-size", "MIB",
                          "End a process's recording at this size (default: 256)",
                          CountValue{1, kMostMebibytes}};
constexpr Option kRepeat{"repeat", "N",
                         "Run the program N times, so that diff can tell a change from noise",
                         CountValue{1, kMostRepeats}};
constexpr Option kRecordDelay{"delay", "TIME", "Start this long after the program does",
                              kDelayValue};

// The newest that the driver can run comes first, as it knows the most GPUs. The tracer takes the
// first that starts, unless the program has loaded one itself.
std::vector<std::string> cupti_copies_for(const std::vector<std::string>& command) {
  std::vector<std::string> paths;
  try {
    Machine machine = survey_machine({.python = python_behind(command)});
    std::ranges::stable_sort(machine.copies, std::greater(), [&](const CuptiCopy& copy) {
      return std::pair(!machine.driver.known() || machine.driver >= least_driver(copy.cuda, false),
                       copy.cuda);
    });
    for (const CuptiCopy& copy : machine.copies) {
      std::error_code broken;
      const std::string path = std::filesystem::canonical(copy.path, broken);
      if (!broken && std::ranges::count(paths, path) == 0) paths.push_back(path);
    }
  } catch (const std::exception& error) {
    print_message(fmt::format("warning: CUPTI was not looked for: {}", error.what()));
  }
  paths.emplace_back("libcupti.so");
  return paths;
}

std::string named_cupti(const std::string& given) {
  std::error_code missing;
  const std::filesystem::path path = std::filesystem::canonical(expand_home(given), missing);
  if (missing || !std::filesystem::is_regular_file(path, missing)) {
    throw Error("--cupti takes a library such as libcupti.so.12, and {} is no file.", given);
  }
  return path;
}

CudaOptions cuda_options(const Options& given) {
  return {.tracer = find_tracer_library(),
          .cupti_copies = given.contains("cupti") ? std::vector{named_cupti(given.at("cupti"))}
                                                  : cupti_copies_for(program_in(given)),
          .delay = in_milliseconds(kRecordDelay.in(given)).value_or(std::chrono::milliseconds(0)),
          .report_follows = !given.contains("no-report")};
}

void refuse_flags_of_other_mode(const Options& given) {
  const auto refuse = [&](Words flags, std::string_view reason) {
    for (const std::string_view flag : flags) {
      if (given.contains(flag)) throw Error("--{} {}.", flag, reason);
    }
  };
  if (!given.contains("cuda")) {
    refuse({"delay", "cupti"}, "goes with --cuda");
    return;
  }
  refuse({"no-details", "run-metadata"},
         "is for a framework's profiler, which --cuda does not use");
  if (value_of(given, "step-at").empty()) {
    refuse({"skip", "num-steps"},
           "with --cuda needs --step-at, to name the NVTX range that is a step.\n"
           "--delay and --duration go by time instead");
  }
  if (!given.contains("duration") && !given.contains("num-steps") && !given.contains("max-size")) {
    refuse({"exit-after"}, "with --cuda needs an end: --duration, --num-steps or --max-size");
  }
}

RecordOptions record_options(const Options& given) {
  refuse_flags_of_other_mode(given);
  const bool cuda = given.contains("cuda");
  RecordOptions options{.command = program_in(given),
                        .log_folder = given.at("output"),
                        .run_name = value_of(given, "run"),
                        .skip = kSkip.in(given).value_or(cuda ? 0 : kDefaultSkip),
                        .num_steps = kNumSteps.in(given),
                        .duration = in_milliseconds(kRecordDuration.in(given)),
                        .most_bytes = kMaxSize.in(given).value_or(kDefaultMebibytes) << 20,
                        .step_at = value_of(given, "step-at"),
                        .details = !given.contains("no-details"),
                        .run_metadata = given.contains("run-metadata"),
                        .exit_after = given.contains("exit-after")};
  if (!cuda && !options.num_steps && !options.duration) options.num_steps = kDefaultSteps;
  if (cuda) options.cuda = cuda_options(given);
  return options;
}

// The last recording. A program that fails or is interrupted is not started again.
Recording record_repeats(RecordOptions options, size_t count) {
  const std::vector<std::string> names = repeat_names(options.log_folder, options.run_name, count);
  for (size_t i = 0;; ++i) {
    options.run_name = names[i];
    print_message(fmt::format("run {} of {}.", i + 1, count));
    Recording recording = record(options, print_message);
    const bool went_well =
        recording.end.succeeded() && !recording.was_signalled && !recording.folder.empty();
    if (i + 1 == count || !went_well) return recording;
  }
}

ExitStatus run_record(const Options& given) {
  RecordOptions options = record_options(given);
  const std::optional<size_t> repeats = kRepeat.in(given);
  std::optional<ScratchFolder> links;
  if (!options.cuda) make_cupti_found(options, links);
  const Recording recording =
      repeats ? record_repeats(options, *repeats) : record(options, print_message);
  links.reset();
  // A reader that has gone away must not change the program's exit status.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  // Standard output is the program's, unless the user asks for a report that a program reads.
  const auto stream =
      given.at("format") == "text" ? StandardStream::kError : StandardStream::kOutput;
  if (!recording.folder.empty()) report_recording(recording.folder, given, stream);
  if (recording.end.signal != 0) die_of(recording.end.signal);
  return static_cast<ExitStatus>(recording.end.status);
}

}  // namespace

Command record_command() {
  return {.name = "record",
          .summary = "A profile of an unedited program",
          .flags = recording_flags({
              {kSkip},
              {kNumSteps},
              {kRecordDuration},
              {kMaxSize},
              {kRepeat},
              {{"exit-after", "", "End the program once the steps are recorded"}},
              {{"step-at", "NAME", "End a step at each outermost call with this in its name"}},
              {{"no-details", "", "Leave out shapes and memory, which slow small ops"}},
              {{"run-metadata", "", "Record each Session.run as a RunMetadata, with its graph"}},
              {{"cuda", "",
                "Trace any CUDA program's kernels, copies and NVTX ranges, from start to end"},
               "Without a framework"},
              {kRecordDelay, "Without a framework"},
              {{"cupti", "FILE", "The CUPTI library to load; by default, the newest that will run"},
               "Without a framework"},
          }),
          .footer =
              "The program follows --, and its exit status is passed on:\n"
              "  opscope record -o logs -- python train.py --epochs 1\n"
              "  opscope record -o logs --cuda --delay 30s --duration 5s -- ./server",
          .run = run_record,
          .takes_program = true};
}

}  // namespace opscope
