#include "app/record/record.h"

#include <algorithm>
#include <csignal>
#include <system_error>

#include "app/record/cuda/injected_tracer.h"
#include "app/record/hook_files.h"
#include "app/record/journal.h"
#include "app/record/run_folder.h"
#include "app/record/supervisor.h"
#include "base/error.h"
#include "base/io/scratch_folder.h"
#include "base/text/json_writer.h"
#include "base/text/text.h"

namespace opscope {
namespace {

// Under --exit-after, a process that has its steps raises SystemExit. A launcher, a bare `except`
// or a stray thread can keep the program alive all the same.
constexpr std::chrono::seconds kExitPatience{10};

// A program that ends right after its window needs no word that it goes on.
constexpr std::chrono::seconds kAnnounceAfter{3};

// As a shell reports them.
constexpr int kCannotExecute = 126;
constexpr int kCommandNotFound = 127;

std::string hook_settings(const RecordOptions& options, const RunFolder& run,
                          const std::string& journal) {
  StringOutput text;
  JsonWriter json(text);
  json.begin_object().key("folder").string(run.absolute().string()).key("journal").string(journal);
  json.key("skip").integer(options.skip).key("num_steps");
  options.num_steps ? json.integer(*options.num_steps) : json.null();
  if (options.duration) {
    json.key("duration_s").number(std::chrono::duration<double>(*options.duration).count());
  }
  json.key("step_at").string(options.step_at).key("details").boolean(options.details);
  json.key("most_bytes").integer(options.most_bytes);
  json.key("run_metadata").boolean(options.run_metadata);
  json.key("exit_after").boolean(options.exit_after).end_object().flush();
  return text.text();
}

// The hooks on disk, and the news that comes back from them.
class UnpackedHooks {
 public:
  UnpackedHooks(const RecordOptions& options, const RunFolder& run, const Say& say)
      : options_(options), run_(run), say_(say) {
    for (const HookFile& file : hook_files()) {
      scratch_.write("python/" + std::string(file.path), file.content);
    }
    scratch_.write("journal", "");
  }

  void add_to(Variables& variables) const {
    const std::string theirs = variable("PYTHONPATH");
    variables["PYTHONPATH"] = scratch_.path("python") + (theirs.empty() ? "" : ":" + theirs);
    variables["OPSCOPE_RECORD"] = hook_settings(options_, run_, scratch_.path("journal"));
  }

  void follow(ChildProcess& program) {
    const auto now = std::chrono::steady_clock::now();
    if (read_journal() || !journal_.completed()) completed_at_ = now;
    if (!journal_.completed()) return;
    if (options_.exit_after) {
      if (!ended_program_ && now - completed_at_ > kExitPatience) {
        program.send(SIGTERM);
        ended_program_ = true;
      }
    } else if (!announced_ && now - completed_at_ > kAnnounceAfter) {
      announced_ = true;
      say_(run_.ready_message());
    }
  }

  Recording conclude(ProcessEnd end) {
    read_journal();
    std::error_code ignored;
    for (const std::string& file : journal_.needless_files()) {
      std::filesystem::remove(run_.absolute() / file, ignored);
    }
    for (const std::string& line : journal_.explain(options_.step_at)) say_(line);
    return {.end = ended_program_ ? ProcessEnd{} : end,
            .folder = journal_.summaries().empty() ? "" : run_.path().string()};
  }

 private:
  // True if it holds news. A long job may see its temporary folder cleaned away.
  bool read_journal() {
    std::error_code gone;
    const std::uintmax_t size = std::filesystem::file_size(scratch_.path("journal"), gone);
    if (gone || size == journal_bytes_) return false;
    journal_bytes_ = size;
    const bool was_completed = journal_.completed();
    try {
      journal_ = Journal::parse(scratch_.read("journal"));
    } catch (const std::exception&) {
      return false;
    }
    return journal_.completed() != was_completed;
  }

  const RecordOptions& options_;
  const RunFolder& run_;
  const Say& say_;
  ScratchFolder scratch_;
  Journal journal_;
  std::uintmax_t journal_bytes_ = 0;
  std::chrono::steady_clock::time_point completed_at_;
  bool announced_ = false;
  bool ended_program_ = false;
};

template <class Hooks>
Recording record_with(const RecordOptions& options, const Say& say) {
  const RunFolder run(options.log_folder, options.run_name);
  Launch launch{.words = options.command, .variables = options.variables};
  std::optional<Hooks> hooks;
  try {
    hooks.emplace(options, run, say).add_to(launch.variables);
  } catch (const Error& error) {
    say(fmt::format("{}\nThe program runs without being recorded.", error.what()));
  }
  Supervised program_end;
  try {
    program_end = supervise(launch, [&](ChildProcess& program) {
      if (hooks) hooks->follow(program);
    });
  } catch (const std::system_error& error) {
    const std::string& name = options.command.front();
    say(fmt::format("cannot run {}: {}.{}", name, to_lower(error.code().message()),
                    name.ends_with(".py") ? "\nPut python before it." : ""));
    const bool missing = error.code() == std::errc::no_such_file_or_directory;
    return {.end = {.status = missing ? kCommandNotFound : kCannotExecute}};
  }
  Recording recording =
      hooks ? hooks->conclude(program_end.end) : Recording{.end = program_end.end};
  recording.was_signalled = program_end.was_signalled;
  return recording;
}

}  // namespace

Recording record(const RecordOptions& options, const Say& say) {
  return options.cuda ? record_with<InjectedTracer>(options, say)
                      : record_with<UnpackedHooks>(options, say);
}

}  // namespace opscope
