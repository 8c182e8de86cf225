#include "app/trial/launcher.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include "app/record/unpacked_hooks.h"
#include "base/error.h"
#include "base/text/json_writer.h"

namespace opscope::trial {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// For the other ranks to save their profiles, once the first has.
constexpr auto kRanksPatience = 20s;
// A change may make a program compile for long, but one that takes longer than this has hung.
constexpr auto kCompilePatience = 15min;

std::set<int> descendants() {
  std::multimap<int, int> children;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", gone)) {
    const std::optional<int> id = parse_number<int>(entry.path().filename().string());
    std::string status;
    if (!id || !std::getline(std::ifstream(entry.path() / "stat"), status, '\0')) continue;
    const std::vector<std::string_view> fields = split(after_last(status, ") "), " ");
    if (fields.size() > 1) children.emplace(parse_number<int>(fields[1]).value_or(0), *id);
  }
  std::set<int> found;
  for (std::vector pending{own_id()}; !pending.empty();) {
    const auto [first, last] = children.equal_range(pending.back());
    pending.pop_back();
    for (auto each = first; each != last; ++each) {
      if (found.insert(each->second).second) pending.push_back(each->second);
    }
  }
  return found;
}

// torchrun's workers have sessions of their own, so no one signal reaches all. They are stopped
// first, so that none sees another die and runs its clean-up.
void kill_all(ChildProcess& program) {
  const auto deadline = Clock::now() + 30s;
  for (std::set<int> left = descendants(); !left.empty() && Clock::now() < deadline;
       left = descendants()) {
    for (const int signal : {SIGSTOP, SIGKILL}) {
      for (const int id : left) ::kill(id, signal);
    }
    program.wait_for(20ms);
    for (const int id : left) {
      if (id != program.id()) ::waitpid(id, nullptr, WNOHANG);
    }
  }
}

std::string plan_json(const std::vector<PlannedEdit>& edits, const Window& window,
                      const std::string& notes, double began_s) {
  constexpr std::array kForms{"keywords",      "argument",       "before_call", "before_loop",
                              "step_function", "around_forward", "variable"};
  StringOutput text;
  JsonWriter json(text);
  json.begin_object()
      .key("notes")
      .string(notes)
      .key("parent")
      .integer(own_id())
      .key("began_s")
      .number(began_s);
  json.key("skip")
      .integer(window.skip)
      .key("steps")
      .integer(window.steps)
      .key("weight")
      .integer(window.weight);
  json.key("patience_s").number(window.patience_s).key("function").string(window.function);
  json.key("edits").begin_array();
  for (const auto& [edit, value, site] : edits) {
    json.begin_object().key("framework").string(name_of(edit->framework));
    json.key("form")
        .string(kForms[static_cast<size_t>(edit->form)])
        .key("code")
        .string(code_of(*edit, value, "{name}"));
    json.key("when")
        .string(edit->when)
        .key("calls")
        .string(edit->calls)
        .key("site")
        .string(site)
        .end_object();
  }
  json.end_array().end_object().flush();
  return text.text();
}

// Python's last word on an error, if there is one. A launcher prints pages after it.
std::string describe_failure(ProcessEnd end, std::string_view output) {
  constexpr size_t kLongest = 200;
  std::string_view error;
  std::string_view last;
  for (const std::string_view line : split(output, "\n")) {
    if (!trim(line).empty()) last = trim(line);
    const std::string_view message =
        line.starts_with("[rank") ? line.substr(std::min(line.find(' '), line.size() - 1) + 1)
                                  : line;
    const std::string_view type = before_first(message, ": ");
    if (type.ends_with("Error") && !contains_any(type, {" ", "ChildFailed"})) error = message;
  }
  const std::string how = end.signal != 0 ? fmt::format("it died of signal {}", end.signal)
                                          : fmt::format("it ended with status {}", end.status);
  return last.empty()
             ? how
             : fmt::format("{}: {}", how, (error.empty() ? last : error).substr(0, kLongest));
}

}  // namespace

std::string Notes::text(const std::string& key) const {
  const auto found = lines.find(key);
  return found == lines.end() || found->second.empty() ? "" : found->second.front();
}

std::vector<double> Notes::numbers(const std::string& key) const {
  std::vector<double> all;
  if (const auto found = lines.find(key); found != lines.end()) {
    for (const std::string& field : found->second)
      all.push_back(parse_number<double>(field).value_or(NAN));
  }
  return all;
}

Launcher::Launcher(RecordOptions options, std::stop_token interrupt, Duration budget)
    : options_(std::move(options)),
      interrupt_(std::move(interrupt)),
      deadline_(Clock::now() + std::chrono::round<Clock::duration>(budget)) {
  // An orphan then becomes our child, and so can be found.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (variable("PYTHONHASHSEED").empty()) options_.variables["PYTHONHASHSEED"] = "0";
  // Dozens of short runs are no experiments of the user's.
  options_.variables["WANDB_MODE"] = "disabled";
}

std::string Launcher::reason_to_stop() const {
  if (interrupt_.stop_requested()) return "it was interrupted";
  return Clock::now() > deadline_ ? "the --budget ran out" : "";
}

Notes Launcher::survey(const std::vector<PlannedEdit>& edits, const std::string& folder) const {
  RecordOptions options = options_;
  options.log_folder = folder;
  options.skip = 3;
  // More than `record` takes, so that Python's garbage collections show.
  options.num_steps = 20;
  options.duration = 3s;
  options.most_bytes = std::int64_t{256} << 20;
  options.details = false;
  const auto start = Clock::now();
  Notes notes = run(options, edits, {});
  survey_length_ = Clock::now() - start;
  return notes;
}

Notes Launcher::time(const std::vector<PlannedEdit>& edits, const Window& window) const {
  RecordOptions options = options_;
  options.details = false;
  for (const PlannedEdit& each : edits) {
    if (each.edit->form != Edit::Form::kVariable) continue;
    const std::string code = code_of(*each.edit, each.value);
    options.variables[std::string(after_last(before_first(code, "="), " "))] =
        after_last(code, "=");
  }
  return run(options, edits, window);
}

Notes Launcher::run(RecordOptions options, const std::vector<PlannedEdit>& edits,
                    const Window& window) const {
  const ScratchFolder scratch;
  const bool records = window.steps == 0;
  options.trial = plan_json(edits, window, scratch.path("notes"),
                            std::chrono::duration<double>(began_.time_since_epoch()).count());
  const RunFolder folder(records ? options.log_folder : scratch.path("logs"), "");
  Notes notes;
  const Say say = [&](const std::string& line) { notes.journal.push_back(line); };
  options.exit_after = records;
  UnpackedHooks hooks(options, folder, say);
  Launch launch{.words = options.command,
                .variables = options.variables,
                .input = "/dev/null",
                .output = "/dev/null",
                .errors = scratch.path("errors"),
                .own_group = true};
  hooks.add_to(launch.variables);
  std::optional<ChildProcess> program;
  try {
    program.emplace(launch);
  } catch (const std::system_error& error) {
    throw Error("cannot run {}: {}.", options.command.front(), to_lower(error.code().message()));
  }
  const auto hung_at = records ? deadline_ : Clock::now() + 5 * survey_length_ + kCompilePatience;
  std::optional<ProcessEnd> end;
  for (auto quiet_at = Clock::now(); !(end = program->wait_for(100ms));) {
    hooks.read_journal();
    const bool has_halted = std::filesystem::exists(scratch.path("notes.halted"));
    if (!has_halted) quiet_at = Clock::now();
    if (has_halted &&
        (!records || hooks.journal().completed() || Clock::now() - quiet_at > kRanksPatience))
      break;
    notes.stopped_by = reason_to_stop();
    if (Clock::now() > hung_at) notes.failure = "it hung";
    if (!notes.stopped_by.empty() || !notes.failure.empty()) break;
  }
  kill_all(*program);
  hooks.conclude({});
  if (end && !end->succeeded()) notes.failure = describe_failure(*end, scratch.read("errors"));
  const std::string text = scratch.read("notes");
  for (const std::string_view line : split(text, "\n")) {
    const std::vector<std::string_view> fields = split(line, "\t");
    if (fields.size() > 1)
      notes.lines.emplace(fields.front(),
                          std::vector<std::string>(fields.begin() + 1, fields.end()));
  }
  if (notes.failure.empty()) notes.failure = notes.text("failure");
  return notes;
}

}  // namespace opscope::trial
