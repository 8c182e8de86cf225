#include "app/record/unpacked_hooks.h"

#include <csignal>

#include "app/record/hook_files.h"
#include "base/text/json_writer.h"

namespace opscope {
namespace {

// Under --exit-after, a process that has its steps raises SystemExit. A launcher, a bare `except`
// or a stray thread can keep the program alive all the same.
constexpr std::chrono::seconds kExitPatience{10};

// A program that ends right after its window needs no word that it goes on.
constexpr std::chrono::seconds kAnnounceAfter{3};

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
  if (!options.trial.empty()) json.key("trial").raw(options.trial);
  json.key("exit_after").boolean(options.exit_after).end_object().flush();
  return text.text();
}

}  // namespace

UnpackedHooks::UnpackedHooks(const RecordOptions& options, const RunFolder& run, const Say& say)
    : options_(options), run_(run), say_(say) {
  for (const HookFile& file : hook_files()) {
    scratch_.write("python/" + std::string(file.path), file.content);
  }
  scratch_.write("journal", "");
}

void UnpackedHooks::add_to(Variables& variables) const {
  const std::string theirs = variable("PYTHONPATH");
  variables["PYTHONPATH"] = scratch_.path("python") + (theirs.empty() ? "" : ":" + theirs);
  variables["OPSCOPE_RECORD"] = hook_settings(options_, run_, scratch_.path("journal"));
}

void UnpackedHooks::follow(ChildProcess& program) {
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

Recording UnpackedHooks::conclude(ProcessEnd end) {
  read_journal();
  std::error_code ignored;
  for (const std::string& file : journal_.needless_files()) {
    std::filesystem::remove(run_.absolute() / file, ignored);
  }
  for (const std::string& line : journal_.explain(options_.step_at)) say_(line);
  return {.end = ended_program_ ? ProcessEnd{} : end,
          .folder = journal_.summaries().empty() ? "" : run_.path().string()};
}

// A long job may see its temporary folder cleaned away.
bool UnpackedHooks::read_journal() {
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

}  // namespace opscope
