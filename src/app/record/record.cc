#include "app/record/record.h"

#include <system_error>

#include "app/record/cuda/injected_tracer.h"
#include "app/record/run_folder.h"
#include "app/record/supervisor.h"
#include "app/record/unpacked_hooks.h"
#include "base/error.h"
#include "base/text/text.h"

namespace opscope {
namespace {

// As a shell reports them.
constexpr int kCannotExecute = 126;
constexpr int kCommandNotFound = 127;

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
