#include "app/cli/convert_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/cli/console.h"
#include "base/io/file.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "export/chrome_trace.h"
#include "session/chosen_run.h"
#include "session/load.h"

namespace opscope {
namespace {

TraceOptions trace_options(const Options& given) {
  using enum TraceOptions::OpTime;
  const std::string op_time = value_of(given, "op-time");
  TraceOptions options{.show_dataflow = !given.contains("no-dataflow"),
                       .show_memory = given.contains("show-memory")};
  if (op_time != "schedule") options.op_time = op_time == "gpu" ? kGpu : kAll;
  return options;
}

std::vector<Warning> unmet_options(const std::vector<Profile>& profiles,
                                   const TraceOptions& options) {
  std::vector<Warning> warnings;
  if (options.op_time != TraceOptions::OpTime::kSchedule &&
      !std::ranges::all_of(profiles, &Profile::is_step_stats)) {
    warnings.push_back({"option-ignored", "--op-time applies only to a RunMetadata or StepStats."});
  }
  const auto knows_memory = [](const Profile& profile) {
    return !profile.allocations.empty() || !profile.tensors.empty();
  };
  if (options.show_memory && std::ranges::none_of(profiles, knows_memory)) {
    warnings.push_back({"option-ignored", "--show-memory has no effect: the profile holds none."});
  }
  return warnings;
}

ExitStatus convert(const Options& given) {
  const Filter filter = Filter::of(given);
  const TraceOptions options = trace_options(given);
  const std::string target = expand_home(given.at("output"));
  const ChosenRun chosen = choose_run(given.at("path"), value_of(given, "run"));
  std::vector<std::string> inputs{expand_home(given.at("path"))};
  for (const RunFile& file : chosen.run.files) inputs.push_back(file.source.path);
  const std::unique_ptr<Output> output =
      create_named_output(target, "-o", kChromeTraceMark, inputs);

  std::optional<ProgressBar> bar(std::in_place);
  const LoadedProfiles loaded =
      load_profiles(chosen.run, filter, {.details = true, .progress = bar->progress()});
  bar.reset();
  print_warnings(chosen.warnings);
  print_warnings(loaded.warnings);
  print_warnings(unmet_options(loaded.profiles, options));
  const std::vector<Warning> left_out = write_chrome_trace(loaded.profiles, options, *output);
  output->commit();
  print_warnings(left_out);

  if (target == "-") return ExitStatus::kDone;
  std::int64_t events = 0;
  for (const Profile& profile : loaded.profiles) {
    for (const Track& track : profile.tracks) events += track.size();
  }
  print_message(fmt::format("wrote {} to {}. Open it in chrome://tracing or ui.perfetto.dev.",
                            count_of(events, "event"), printable(target)));
  return ExitStatus::kDone;
}

}  // namespace

Command convert_command() {
  Command command{
      .name = "convert",
      .summary = "A trace for chrome://tracing or Perfetto",
      .positionals = {path_positional()},
      .flags = {{.spec = {"output", "FILE", "Where to write; .gz compresses, - is standard output"},
                 .alias = "-o",
                 .required = true},
                {{"show-memory", "", "Add memory counters, and a RunMetadata's tensor lifetimes"}},
                {{"no-dataflow", "", "Leave out the arrows"}},
                {{"op-time",
                  "",
                  "In a RunMetadata, draw a GPU op as its launch, its kernels or both",
                  {"schedule", "gpu", "all"},
                  "schedule"}},
                run_flag(),
                {kThreads}},
      .run = convert};
  for (const Flag& flag : filter_flags()) {
    if (flag.spec.name == "hosts" || flag.spec.name == "ranks") command.flags.push_back(flag);
  }
  return command;
}

}  // namespace opscope
