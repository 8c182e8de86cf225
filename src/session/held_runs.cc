#include "session/held_runs.h"

#include <map>

namespace opscope {
namespace {

std::map<std::string, ChosenRun>& runs_by_key() {
  static std::map<std::string, ChosenRun> runs;
  return runs;
}

}  // namespace

void hold_run(const std::string& key, ChosenRun run) { runs_by_key()[key] = std::move(run); }

void release_run(const std::string& key) { runs_by_key().erase(key); }

const ChosenRun* held_run(const std::string& name) {
  const auto found = runs_by_key().find(name);
  return found == runs_by_key().end() ? nullptr : &found->second;
}

}  // namespace opscope
