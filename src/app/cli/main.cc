#include <fmt/format.h>

#include <cstdlib>
#include <exception>
#include <new>

#include "app/cli/analysis_command.h"
#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "app/cli/open_runs.h"
#include "app/cli/python/child.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/io/machine.h"
#include "base/io/output.h"
#include "base/parallel/parallel.h"
#include "base/text/text.h"

namespace opscope {
namespace {

ExitStatus run(std::vector<std::string> words) {
  if (words.size() == 1 && words.front() == kPythonChildFlag) return answer_python();
  const Invocation invocation = parse_arguments(std::move(words));
  if (invocation.command == nullptr) {
    print_text(invocation.text);
    return ExitStatus::kDone;
  }
  if (const auto threads = kThreads.in(invocation.given)) {
    set_thread_limit(static_cast<int>(*threads));
  }
  if (!invocation.command->stays_up) keep_freed_memory();
  exit_cleanly_if_mapping_breaks();
  if (invocation.command->run) return invocation.command->run(invocation.given);
  Options given = invocation.given;
  if (!given.contains("table") && !equals_any(value_of(given, "format"), {"json", "csv"}))
    given[kBriefMark] = "";
  return print_answer(invocation.command->answer(given, OpenRuns()), given);
}

}  // namespace
}  // namespace opscope

// Every column, list of intervals and hash table is a vector, so this is where all of them pass.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* const block = std::malloc(std::max<std::size_t>(bytes, 1));  // NOLINT(*-no-malloc)
  if (block == nullptr) throw std::bad_alloc();
  opscope::prefer_huge_pages(block, bytes);
  return block;
}
// NOLINTBEGIN(*-no-malloc)
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept {
  std::free(block);
}
// NOLINTEND(*-no-malloc)

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape): only if printing throws.
  using opscope::print_message;
  opscope::fail_writes_past_size_limit();
  try {
    return static_cast<int>(opscope::run({words + 1, words + count}));
  } catch (const opscope::Error& error) {
    print_message(error.what());
  } catch (const std::bad_alloc&) {
    print_message("out of memory.\nTry --threads 1, or --hosts or --ranks to open fewer files.");
  } catch (const std::exception& error) {
    print_message(fmt::format("internal error: {}\nPlease report it.", error.what()));
  }
  return static_cast<int>(opscope::ExitStatus::kUnusable);
}
